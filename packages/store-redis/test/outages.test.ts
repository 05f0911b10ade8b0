import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Cluster, Redis } from "ioredis"
import { createClient, createCluster } from "redis"
import { canStartRedis, startRedis, startRedisCluster } from "../../../test-support/redis.ts"
import { RedisStore } from "../src/index.ts"
import { build, commit, createRun, eventually, newLease, onClient, ownServer, patient } from "./fixtures.ts"

// Each server adds an exit listener, and these tests run fifteen at once.
process.setMaxListeners(30)

const ignore = () => {}

const byUrl = ({ url }) => Effect.succeed(RedisStore.layer({ url, ...patient }))

const forms = [
  ["a URL", startRedis, byUrl],
  ["ioredis", startRedis, ({ url }) => onClient(() => new Redis(url).on("error", ignore), "disconnect")],
  [
    "node-redis",
    startRedis,
    ({ url }) => onClient(() => createClient({ url }).on("error", ignore).connect(), "destroy")
  ],
  ["a cluster's URL", startRedisCluster, byUrl],
  [
    "an ioredis cluster",
    startRedisCluster,
    ({ url }) => onClient(() => new Cluster([url]).on("error", ignore), "disconnect")
  ],
  [
    "a node-redis cluster",
    startRedisCluster,
    ({ url }) =>
      onClient(
        () =>
          createCluster({ rootNodes: [{ url }] })
            .on("error", ignore)
            .connect(),
        "destroy"
      )
  ]
]

const transient = { _tag: "StoreError", transient: true }

describe.runIf(canStartRedis("the Redis store's tests of outages")).concurrent("outages", () => {
  for (const [name, start, layerFor] of forms) {
    it.scopedLive(`on ${name}, a crash fails calls as transient, and commits and notices go on after a restart`, () =>
      Effect.gen(function* () {
        const server = yield* ownServer({}, start)
        const node = server.nodes?.[0] ?? server
        const { store } = yield* build(yield* layerFor(server))
        const lease = newLease()
        const run = yield* createRun(store, { lease })
        const heard = { commit: 0, request: 0, due: 0 }
        yield* store.watchDue(() => heard.due++)
        yield* store.watch(run, "commit", () => heard.commit++)
        yield* store.commit(run, commit(lease, 1))

        node.pause()
        const inFlight = yield* Effect.fork(Effect.flip(store.commit(run, commit(lease, 2))))
        yield* Effect.sleep(20)
        yield* Effect.promise(node.crash)
        expect(yield* Fiber.join(inFlight)).toMatchObject(transient)
        expect(yield* Effect.flip(store.head(run))).toMatchObject(transient)
        yield* store.watch(run, "request", () => heard.request++)

        heard.due = 0
        yield* Effect.promise(node.restart)
        // A cluster's subscriber may be on a node that stayed up.
        if (node === server) yield* eventually(Effect.filterOrFail(Effect.void, () => heard.due > 0))
        yield* eventually(store.commit(run, commit(lease, 2)))
        expect(yield* store.events(run, 0, 10)).toEqual(["1", "2", "3"])

        heard.commit = heard.request = 0
        const changes = Effect.all([
          store.send(run, { id: "request", data: "{}" }),
          store.commit(run, commit(lease, 3, { events: [], consumed: ["request"] }))
        ])
        yield* eventually(Effect.filterOrFail(changes, () => heard.commit > 0 && heard.request > 0))
      })
    )
  }

  it.scopedLive("a frozen server is a transient error after the timeout, and the commit can be repeated", () =>
    Effect.gen(function* () {
      const server = yield* ownServer()
      const options = { url: server.url, timeout: "2 seconds" }
      const { store } = yield* build(RedisStore.layer(options))
      const lease = newLease()
      const run = yield* createRun(store, { lease })
      yield* store.commit(run, commit(lease, 1))

      server.pause()
      const calls = [store.commit(run, commit(lease, 2)), build(RedisStore.layer(options))]
      for (const error of yield* Effect.all(calls.map(Effect.flip), { concurrency: 2 })) {
        expect(error).toMatchObject({ ...transient, message: expect.stringContaining("No answer in 2000 ms") })
      }
      server.resume()
      yield* eventually(store.commit(run, commit(lease, 2)))
      expect(yield* store.events(run, 0, 10)).toEqual(["1", "2", "3"])
    })
  )

  it.scopedLive("a primary that became a replica is a transient error until it is the primary again", () =>
    Effect.gen(function* () {
      const [server, other] = [yield* ownServer(), yield* ownServer()]
      const { store } = yield* build(RedisStore.layer({ url: server.url }))
      yield* Effect.promise(() => server.command("REPLICAOF", "127.0.0.1", String(other.port)))
      const error = yield* Effect.flip(createRun(store))
      expect(error).toMatchObject({ ...transient, message: expect.stringContaining("Connect to the primary") })
      yield* Effect.promise(() => server.command("REPLICAOF", "NO", "ONE"))
      expect(yield* store.head(yield* eventually(createRun(store)))).toMatchObject({ sequence: 1 })
    })
  )
})
