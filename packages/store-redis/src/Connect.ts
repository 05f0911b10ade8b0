import { InvalidInput, StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { Cluster, Redis } from "ioredis"
import * as Connection from "./Connection.ts"
import { isStoreError, toStoreError } from "./Faults.ts"
import { closesQuickly, type IoRedisClient, linkTo, nodesOf, open } from "./IoRedis.ts"
import { causeOf } from "./Probe.ts"
import { sendName } from "./Tls.ts"
import { bounded, within } from "./Timeout.ts"

const retryDelay = (attempt: number) => Math.min(attempt * 50, 1000)

/** The engine decides what to repeat, so the client neither queues nor resends. */
const failFast = { lazyConnect: true, enableOfflineQueue: false, maxRetriesPerRequest: 0, ...closesQuickly }

const clientFor = (url: string) =>
  Effect.try({
    try: () => new Redis(new URL(url).href, { ...failFast, retryStrategy: retryDelay }),
    catch: () => new InvalidInput({ message: "The Redis store's URL is not valid. Percent-encode any % in its parts." })
  }).pipe(Effect.tap((client) => sendName(client)))

const clusterAround = ({ options: { host, password, port, tls, username } }: Redis, nodes = [{ host, port }]) =>
  new Cluster(nodes, {
    lazyConnect: true,
    enableOfflineQueue: false,
    // The check would refuse a cluster in which any slot is down, and the store needs only one.
    enableReadyCheck: false,
    maxRedirections: 4,
    // By default ioredis swaps the host name for its address, which a TLS certificate doesn't name.
    dnsLookup: (hostname, found) => found(null, hostname),
    clusterRetryStrategy: retryDelay,
    redisOptions: { username, password, tls, ...closesQuickly }
  }).on("+node", (node: Redis) => sendName(node, host))

/** A cluster client says only that no node gave it the slots. */
const nodeErrorOf = (cause: unknown) => (Predicate.hasProperty(cause, "lastNodeError") && cause.lastNodeError) || cause

const refuseSentinel = (label: string) =>
  new StoreError({
    message: `${label} is a Sentinel, which holds no data. Give RedisStore.layerClient an ioredis client with \`sentinels\` and \`name\`.`,
    transient: false
  })

/** Opens a connection that lasts for the scope and mends itself. One node's URL leads to its whole cluster. */
export const connect = (
  url: string,
  timeout: number
): Effect.Effect<Connection.Connection, InvalidInput | StoreError, Scope.Scope> =>
  Effect.gen(function* () {
    const first = yield* clientFor(url)
    const { host, password, port } = first.options
    const server = { label: `Redis at ${host}:${port}`, password }

    const link = Effect.gen(function* () {
      yield* Effect.catchAll(bounded(timeout, open(first)), (cause) =>
        Effect.flip(causeOf(first.options, cause, timeout))
      )
      const info = yield* within(timeout, () => first.info().catch(constVoid))
      if (info?.includes("_mode:sentinel")) return yield* refuseSentinel(server.label)
      if (!info?.includes("cluster_enabled:1")) return yield* linkTo(first)
      first.disconnect()
      const cluster = clusterAround(first)
      yield* bounded(timeout, open(cluster))
      return yield* linkTo(cluster, (old: IoRedisClient) => clusterAround(first, nodesOf(old)))
    }).pipe(Effect.mapError((cause) => (isStoreError(cause) ? cause : toStoreError(server, nodeErrorOf(cause)))))

    return yield* Connection.make({ ...server, isBorrowed: false }, link)
  })
