import * as Effect from "effect/Effect"
import { constVoid, identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import { fieldOf, type Link } from "./Link.ts"
import { watchTls } from "./Tls.ts"

/** The part of an ioredis `Redis` or `Cluster` that the store uses. */
export interface IoRedisClient {
  readonly status: string
  readonly options?: object
  readonly condition?: { readonly select: number } | null
  readonly stream?: { readonly writableCorked: number; cork(): void; uncork(): void }
  call(command: string, args: Array<string>): Promise<unknown>
  duplicate(nodesOrOptions?: object, options?: object): IoRedisClient
  nodes?(): ReadonlyArray<IoRedisClient>
  connect(): Promise<unknown>
  disconnect(): void
  subscribe(channel: string): Promise<unknown>
  on(event: string, listener: (...args: Array<string>) => void): unknown
  once(event: string, listener: () => void): unknown
  off(event: string, listener: () => void): unknown
}

/** By default a silent socket is kept for two seconds after its client has closed. */
export const closesQuickly = { disconnectTimeout: 100 }

/** A cluster's nodes, both given and found, since the one that went silent may be the only one given. */
export const nodesOf = (client: IoRedisClient): Array<{ host: string; port: number }> => {
  const found = (client.nodes?.() ?? []).map(({ options }) => ({
    host: String(fieldOf(options, "host")),
    port: Number(fieldOf(options, "port"))
  }))
  const given = fieldOf(client, "startupNodes")
  const all = [...(Array.isArray(given) ? given : []), ...found]
  return [...new Map(all.map((node) => [JSON.stringify(node), node])).values()]
}

/** A client with the same settings and database, which is yet to connect. */
const copyOf = (client: IoRedisClient) => {
  if (!client.nodes)
    return client.duplicate({
      ...closesQuickly,
      lazyConnect: true,
      ...(client.condition && { db: client.condition.select })
    })
  const redisOptions = Object.assign({}, fieldOf(client.options, "redisOptions"), closesQuickly)
  return client.duplicate(nodesOf(client), { lazyConnect: true, redisOptions })
}

const subscriberOf = (client: IoRedisClient): Link["subscriber"] => {
  let turn = 0
  return (channel, onMessage, onReconnect) => {
    // Every node of a cluster hears every message, and a cluster client's own subscriber spins while nodes are down.
    const nodes = client.nodes?.() ?? [client]
    // Nothing catches a failure of ioredis's own resubscribing, which would end the process.
    const copy = nodes[turn++ % nodes.length]?.duplicate({ ...closesQuickly, autoResubscribe: false })
    if (copy === undefined) throw new Error("No node is connected")
    copy.on("error", constVoid)
    copy.on("message", (_channel, message) => onMessage(message))
    const connected = new Promise<void>((resolve, reject) => {
      copy.once("ready", resolve)
      copy.once("close", () => reject(new Error("The connection closed")))
    })
    const resubscribe = () => void copy.subscribe(channel).then(onReconnect, constVoid)
    connected.then(() => copy.on("ready", resubscribe), constVoid)
    if (copy.status === "wait") copy.connect().catch(constVoid)
    return { subscribe: () => connected.then(() => copy.subscribe(channel)), close: () => copy.disconnect() }
  }
}

/**
 * Commands of one moment leave in one write, and the server then syncs its disk once for all of them. While others are
 * under way, that moment is the whole turn of the event loop.
 */
const gather = ({ stream }: IoRedisClient, isBusy: boolean) => {
  if (!stream || stream.writableCorked > 0) return
  stream.cork()
  const flush = () => stream.uncork()
  if (isBusy) setImmediate(flush)
  else queueMicrotask(flush)
}

/** Connects for the scope. ioredis gives the reason only in an event, and after one, such as for an unknown database, it even carries on. */
export const open = (client: IoRedisClient): Effect.Effect<void, unknown, Scope.Scope> =>
  Effect.zipRight(
    Effect.addFinalizer(() => Effect.sync(() => client.disconnect())),
    Effect.tryPromise({
      try: () =>
        new Promise<void>((resolve, reject) => {
          client.on("error", reject)
          client.connect().then(() => resolve(), reject)
        }),
      catch: identity
    })
  )

export const linkTo = (client: IoRedisClient, copy = copyOf): Effect.Effect<Link, never, Scope.Scope> =>
  Effect.gen(function* () {
    // By default ioredis holds unanswered commands until it has reconnected, however long that takes.
    const unanswered = new Set<(error: Error) => void>()
    const onClose = () => unanswered.forEach((reject) => reject(new Error("The connection closed")))
    yield* Effect.acquireRelease(
      Effect.sync(() => client.on("close", onClose)),
      () => Effect.sync(() => client.off("close", onClose))
    )
    return {
      state: () => (client.status === "end" ? "closed" : /^(ready|wait)$/.test(client.status) ? "ready" : "connecting"),
      send: (_key, command, args) =>
        new Promise((resolve, reject) => {
          gather(client, unanswered.size > 0)
          unanswered.add(reject)
          const settle = (finish: (outcome: unknown) => void) => (outcome: unknown) => {
            unanswered.delete(reject)
            finish(outcome)
          }
          client.call(command, args).then(settle(resolve), settle(reject))
        }),
      subscriber: subscriberOf(client),
      tlsFailure: yield* watchTls(client),
      another: Effect.try(() => copy(client)).pipe(
        Effect.tap(open),
        Effect.flatMap((other) => linkTo(other, copy))
      )
    }
  })
