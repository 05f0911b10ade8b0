/** One more connection to the same server, which listens to a channel. */
export interface Subscriber {
  /** Connects and subscribes. Called again, it fails if the subscription is dead. */
  readonly subscribe: () => Promise<unknown>
  readonly close: () => void
}

/** What the store needs of a client, whichever library it is from. */
export interface Connection {
  /** Names the server in messages. */
  readonly label: string
  /** What the client puts before the keys of its own commands, and not of those sent here. */
  readonly keyPrefix?: string | undefined
  readonly isReady: () => boolean
  /** `key` picks the node in a cluster. */
  readonly send: (key: string, command: string, args: Array<string>) => Promise<unknown>
  /** `onReconnect` is called if the client has lost the subscription, and made it again by itself. */
  readonly subscriber: (channel: string, onMessage: (message: string) => void, onReconnect: () => void) => Subscriber
  /** Called when a command got no answer in time. */
  readonly onSilence?: () => void
  /** The TLS failure that keeps the client from connecting, if one does. Its calls only say that it is closed. */
  readonly tlsFailure: () => unknown
  /** Kept out of messages. */
  readonly password?: string | undefined
}
