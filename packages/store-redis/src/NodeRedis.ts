import * as Effect from "effect/Effect"
import { constVoid, identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { isReply } from "./Faults.ts"
import type { Link } from "./Link.ts"
import { within } from "./Timeout.ts"
import { watchTls } from "./Tls.ts"

interface NodeRedisBase {
  readonly isOpen: boolean
  readonly isReady: boolean
  duplicate(): NodeRedisClient | NodeRedisCluster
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

const keyPrefixOf = (client: Client) => {
  const options = "masters" in client ? client["_options"] : client.options
  return Predicate.hasProperty(options, "keyPrefix") && options.keyPrefix ? String(options.keyPrefix) : undefined
}

const close = (client: Client) => {
  if (client.isOpen) client.destroy()
}

const subscriberOf =
  (client: Client): Link["subscriber"] =>
  (channel, onMessage) => {
    const copy = client.duplicate()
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
      close: () => close(copy)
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

const open = (client: Client, database: number | undefined) =>
  Effect.zipRight(
    Effect.addFinalizer(() => Effect.sync(() => close(client))),
    Effect.tryPromise({
      try: async () => {
        await new Promise((resolve, reject) => {
          // A cluster goes on to its other nodes.
          client.on("error", "masters" in client ? constVoid : reject)
          client.connect().then(resolve, reject)
        })
        if (database && "select" in client) await client.select(database)
      },
      catch: identity
    })
  )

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
    another: Effect.try(() => client.duplicate()).pipe(
      Effect.tap((other) => open(other, database())),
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
