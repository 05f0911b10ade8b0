import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Connection } from "./Connection.ts"
import { watchTls } from "./Tls.ts"

/** The part of an ioredis `Redis` or `Cluster` that the store uses. */
export interface IoRedisClient {
  readonly status: string
  readonly stream?: { readonly writableCorked: number; cork(): void; uncork(): void }
  call(command: string, args: Array<string>): Promise<unknown>
  duplicate(): IoRedisClient
  nodes?(): ReadonlyArray<IoRedisClient>
  connect(): Promise<unknown>
  disconnect(): void
  subscribe(channel: string): Promise<unknown>
  on(event: string, listener: (...args: Array<string>) => void): unknown
  once(event: string, listener: () => void): unknown
  off(event: string, listener: () => void): unknown
}

interface NodeRedisBase {
  readonly isOpen: boolean
  readonly isReady: boolean
  duplicate(): NodeRedisBase
  connect(): Promise<unknown>
  destroy(): void
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>
  on(event: "error", listener: () => void): unknown
}

/** The part of node-redis's `createClient()` that the store uses. */
export interface NodeRedisClient extends NodeRedisBase {
  readonly options?: object | undefined
  sendCommand(args: Array<string>, options: typeof plainReplies): Promise<unknown>
}

/** The part of node-redis's `createCluster()` that the store uses. */
export interface NodeRedisCluster extends NodeRedisBase {
  readonly _options?: object | undefined
  readonly masters: ReadonlyArray<unknown>
  sendCommand(key: string, isReadonly: boolean, args: Array<string>, options: typeof plainReplies): Promise<unknown>
}

export type Client = IoRedisClient | NodeRedisClient | NodeRedisCluster

/** Overrides a client that maps replies to other types, such as buffers. */
const plainReplies = { typeMapping: {} }

const label = "Redis"

type Commands = Omit<Connection, "tlsFailure">

const ioRedisSubscriber = (client: IoRedisClient): Connection["subscriber"] => {
  let turn = 0
  return (channel, onMessage, onReconnect) => {
    // Every node of a cluster hears every message, and a cluster client's own subscriber spins while nodes are down.
    const nodes = client.nodes?.() ?? [client]
    const copy = nodes[turn++ % nodes.length]?.duplicate()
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

const fromIoRedis = (client: IoRedisClient) =>
  Effect.gen(function* () {
    // By default ioredis holds unanswered commands until it has reconnected, however long that takes.
    const unanswered = new Set<(error: Error) => void>()
    const onClose = () => unanswered.forEach((reject) => reject(new Error("The connection closed")))
    yield* Effect.acquireRelease(
      Effect.sync(() => client.on("close", onClose)),
      () => Effect.sync(() => client.off("close", onClose))
    )
    return {
      label,
      isReady: () => client.status === "ready" || client.status === "wait",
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
      subscriber: ioRedisSubscriber(client)
    } satisfies Commands
  })

const keyPrefixOf = (client: NodeRedisClient | NodeRedisCluster) => {
  const options = "masters" in client ? client["_options"] : client.options
  return Predicate.hasProperty(options, "keyPrefix") && options.keyPrefix ? String(options.keyPrefix) : undefined
}

const fromNodeRedis = (client: NodeRedisClient | NodeRedisCluster): Commands => ({
  label,
  keyPrefix: keyPrefixOf(client),
  isReady: () => client.isReady,
  send: (key, command, args) =>
    "masters" in client
      ? client.sendCommand(key, false, [command, ...args], plainReplies)
      : client.sendCommand([command, ...args], plainReplies),
  subscriber: (channel, onMessage) => {
    const copy = client.duplicate()
    // node-redis sends nothing for a repeated subscription, so only this event tells of a dead one.
    let failed = false
    copy.on("error", () => (failed = true))
    const connected = copy.connect().catch(() => (failed = true))
    return {
      subscribe: async () => {
        await connected
        if (failed || !copy.isReady) throw new Error("The connection closed")
        return copy.subscribe(channel, onMessage)
      },
      close: () => {
        if (copy.isOpen) copy.destroy()
      }
    }
  }
})

/** An application may hand over a client that it has only just told to connect. */
const whileConnecting = (client: Client, timeout: number) => {
  const isConnecting = () =>
    "status" in client ? client.status.startsWith("connect") : client.isOpen && !client.isReady
  const checks = Schedule.spaced(10).pipe(Schedule.upTo(timeout), Schedule.whileInput(isConnecting))
  return Effect.withClock(Effect.repeat(Effect.void, checks), Clock.make())
}

/** Uses a client without changing its settings or ever closing it. */
export const borrow = (client: Client, timeout: number): Effect.Effect<Connection, never, Scope.Scope> =>
  Effect.gen(function* () {
    const tlsFailure = yield* watchTls(client)
    yield* whileConnecting(client, timeout)
    return { ...("status" in client ? yield* fromIoRedis(client) : fromNodeRedis(client)), tlsFailure }
  })
