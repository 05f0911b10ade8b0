import * as Effect from "effect/Effect"
import { constVoid, identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import { setMaxListeners } from "node:events"
import { isReply } from "./Faults.ts"
import { fieldOf, type Link } from "./Link.ts"
import { within } from "./Timeout.ts"
import { watchTls } from "./Tls.ts"

interface NodeRedisBase {
  readonly isOpen: boolean
  readonly isReady: boolean
  duplicate(overrides?: object): NodeRedisClient | NodeRedisCluster
  connect(): Promise<unknown>
  destroy(): void
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>
  unsubscribe(channel: string): Promise<unknown>
  on(event: "error", listener: () => void): unknown
}

/** The part of node-redis's `createClient()` that the store uses. */
export interface NodeRedisClient extends NodeRedisBase {
  readonly options?: object | undefined
  select(database: number): Promise<unknown>
  sendCommand(args: Array<string>, options: typeof plainReplies): Promise<unknown>
}

/** The part of node-redis's `createCluster()` that the store uses. */
export interface NodeRedisCluster extends NodeRedisBase {
  readonly _options?: object | undefined
  readonly masters: ReadonlyArray<unknown>
  sendCommand(key: string, isReadonly: boolean, args: Array<string>, options: typeof plainReplies): Promise<unknown>
}

type Client = NodeRedisClient | NodeRedisCluster

/** Overrides a client that maps replies to other types, such as buffers. */
const plainReplies = { typeMapping: {} }

const optionsOf = (client: Client) => ("masters" in client ? client["_options"] : client.options)

const keyPrefixOf = (client: Client) => String(fieldOf(optionsOf(client), "keyPrefix") ?? "") || undefined

/** A duplicate that is yet to connect. Destroying a cluster client would leave the socket on which it asks for the slots. */
const copyOf = (client: Client) => {
  const sockets = new AbortController()
  setMaxListeners(0, sockets.signal)
  const defaults = Object.assign({}, fieldOf(optionsOf(client), "defaults"))
  const socket = Object.assign({}, fieldOf(defaults, "socket"), { signal: sockets.signal })
  const copy = client.duplicate("masters" in client ? { defaults: { ...defaults, socket } } : {})
  const close = () => {
    if (copy.isOpen) copy.destroy()
    sockets.abort()
  }
  return { copy, close }
}

const subscriberOf =
  (client: Client): Link["subscriber"] =>
  (channel, onMessage) => {
    const { close, copy } = copyOf(client)
    let failed = false
    copy.on("error", () => (failed = true))
    const connected = copy.connect().catch(() => (failed = true))
    return {
      subscribe: async () => {
        await connected
        if (failed || !copy.isReady) throw new Error("The connection closed")
        await copy.subscribe(channel, onMessage)
        // node-redis sends nothing for a repeated subscription, and a cluster's PING would go to another connection.
        await copy.unsubscribe(`${channel}:none`).catch((cause) => (isReply(cause) ? undefined : Promise.reject(cause)))
      },
      close
    }
  }

/** Only the server tells of a `select`, which a duplicate doesn't repeat. */
const databaseOf = (client: Client, timeout: number): Effect.Effect<number | undefined> =>
  "masters" in client || !client.isReady
    ? Effect.succeed(undefined)
    : within(timeout, () => client.sendCommand(["CLIENT", "INFO"], plainReplies)).pipe(
        Effect.map((info) => / db=(\d+)/.exec(String(info))?.[1]),
        Effect.match({ onSuccess: (found) => (found ? Number(found) : undefined), onFailure: () => undefined })
      )

const openCopy = Effect.fnUntraced(function* (client: Client, database: number | undefined) {
  const { copy } = yield* Effect.acquireRelease(
    Effect.try(() => copyOf(client)),
    ({ close }) => Effect.sync(close)
  )
  const connect = async () => {
    await new Promise((resolve, reject) => {
      // A cluster goes on to its other nodes.
      copy.on("error", "masters" in copy ? constVoid : reject)
      copy.connect().then(resolve, reject)
    })
    if (database && "select" in copy) await copy.select(database)
  }
  yield* Effect.tryPromise({ try: connect, catch: identity })
  return copy
})

const inDatabase = (client: Client, database: () => number | undefined): Effect.Effect<Link, never, Scope.Scope> =>
  Effect.map(watchTls(client), (tlsFailure) => ({
    keyPrefix: keyPrefixOf(client),
    state: () => (client.isReady ? "ready" : client.isOpen ? "connecting" : "closed"),
    send: (key, command, args) =>
      "masters" in client
        ? client.sendCommand(key, false, [command, ...args], plainReplies)
        : client.sendCommand([command, ...args], plainReplies),
    subscriber: subscriberOf(client),
    tlsFailure,
    another: Effect.suspend(() => openCopy(client, database())).pipe(
      Effect.flatMap((other) => inDatabase(other, database))
    )
  }))

/** The link comes first, as it must hear why the client fails while it is `connecting`. */
export const linkTo = Effect.fnUntraced(function* (
  client: Client,
  connecting: Effect.Effect<unknown>,
  timeout: number
) {
  const link = yield* inDatabase(client, () => database)
  const database: number | undefined = yield* Effect.flatMap(connecting, () => databaseOf(client, timeout))
  return link
})
