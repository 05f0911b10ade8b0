import { InvalidInput, StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { Cluster, Redis } from "ioredis"
import { borrow } from "./Clients.ts"
import type { Connection } from "./Connection.ts"
import { codeOf, isStoreError, toStoreError } from "./Faults.ts"
import { causeOf } from "./Probe.ts"
import { sendName } from "./Tls.ts"
import { within } from "./Timeout.ts"

const retryDelay = (attempt: number) => Math.min(attempt * 50, 1000)

/** The engine decides what to repeat, so the client neither queues nor resends. */
const failFast = { lazyConnect: true, enableOfflineQueue: false, maxRetriesPerRequest: 0, disconnectTimeout: 100 }

const clientFor = (url: string) =>
  Effect.try({
    try: () => new Redis(new URL(url).href, { ...failFast, retryStrategy: retryDelay }),
    catch: () => new InvalidInput({ message: "The Redis store's URL is not valid. Percent-encode any % in its parts." })
  }).pipe(Effect.tap((client) => sendName(client)))

const clusterAround = ({ options: { host, password, port, tls, username } }: Redis) =>
  new Cluster([{ host, port }], {
    lazyConnect: true,
    enableOfflineQueue: false,
    // The check would refuse a cluster in which any slot is down, and the store needs only one.
    enableReadyCheck: false,
    maxRedirections: 4,
    // By default ioredis swaps the host name for its address, which a TLS certificate doesn't name.
    dnsLookup: (hostname, found) => found(null, hostname),
    clusterRetryStrategy: retryDelay,
    redisOptions: { username, password, tls, disconnectTimeout: failFast.disconnectTimeout }
  }).on("+node", (node: Redis) => sendName(node, host))

/** A cluster client says only that no node gave it the slots. */
const nodeErrorOf = (cause: unknown) => (Predicate.hasProperty(cause, "lastNodeError") && cause.lastNodeError) || cause

const refuseSentinel = (label: string) =>
  new StoreError({
    message: `${label} is a Sentinel, which holds no data. Give RedisStore.layerClient an ioredis client with \`sentinels\` and \`name\`.`,
    transient: false
  })

/** ioredis gives the reason only in an event, and after one, such as for an unknown database, it even carries on. */
const open = (client: Redis | Cluster, timeout: number) =>
  Effect.addFinalizer(() => Effect.sync(() => client.disconnect())).pipe(
    Effect.zipRight(
      within(
        timeout,
        () =>
          new Promise((resolve, reject) => {
            client.on("error", reject)
            client.connect().then(resolve, reject)
          })
      )
    )
  )

/** Opens a connection that lasts for the scope and mends itself. One node's URL leads to its whole cluster. */
export const connect = (
  url: string,
  timeout: number
): Effect.Effect<Connection, InvalidInput | StoreError, Scope.Scope> =>
  Effect.gen(function* () {
    const first = yield* clientFor(url)
    const { host, password, port } = first.options
    const server = { label: `Redis at ${host}:${port}`, password }

    const client = yield* Effect.gen(function* () {
      yield* Effect.catchAll(open(first, timeout), (cause) => Effect.flip(causeOf(first.options, cause, timeout)))
      const info = yield* within(timeout, () => first.info().catch(constVoid))
      if (info?.includes("_mode:sentinel")) return yield* refuseSentinel(server.label)
      if (!info?.includes("cluster_enabled:1")) return first
      first.disconnect()
      const cluster = clusterAround(first)
      yield* open(cluster, timeout)
      return cluster
    }).pipe(Effect.mapError((cause) => (isStoreError(cause) ? cause : toStoreError(server, nodeErrorOf(cause)))))

    const borrowed = yield* borrow(client, timeout)
    const reconnect = () => {
      if (client.status === "ready") client.disconnect(true)
    }
    return {
      ...borrowed,
      ...server,
      onSilence: reconnect,
      send: (key, command, args) =>
        borrowed.send(key, command, args).catch((cause) => {
          // After a failover the same address may lead to the new primary.
          if (codeOf(cause) === "READONLY") reconnect()
          throw cause
        })
    }
  })
