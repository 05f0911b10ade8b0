import type * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"

/** One more connection to the same server, which listens to a channel. */
export interface Subscriber {
  /** Connects and subscribes. Called again, it needs an answer from the server, and fails if the subscription is dead. */
  readonly subscribe: () => Promise<unknown>
  readonly close: () => void
}

/** `key` picks the node in a cluster. */
export type Send = (key: string, command: string, args: Array<string>) => Promise<unknown>

/** What the store needs of one client, whichever library it is from. */
export interface Link {
  /** What the client puts before the keys of its own commands, and not of those sent here. */
  readonly keyPrefix?: string | undefined
  /** A client that is `closed` won't connect by itself. */
  readonly state: () => "ready" | "connecting" | "closed"
  readonly send: Send
  /** `onReconnect` is called if the client has lost the subscription, and made it again by itself. */
  readonly subscriber: (channel: string, onMessage: (message: string) => void, onReconnect: () => void) => Subscriber
  /** The TLS failure that keeps the client from connecting, if one does. Its calls only say that it is closed. */
  readonly tlsFailure: () => unknown
  /** Connects another client like this one, which lasts for the scope. It may take for ever. */
  readonly another: Effect.Effect<Link, unknown, Scope.Scope>
}

/** Reads a setting that a client's type doesn't declare. */
export const fieldOf = (object: unknown, name: string): unknown =>
  Predicate.hasProperty(object, name) ? object[name] : undefined
