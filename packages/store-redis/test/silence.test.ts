import { Reducer, Swarm } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Schedule, Scope } from "effect"
import { Cluster, Redis } from "ioredis"
import { createClient, createCluster } from "redis"
import { canStartRedis, startClusterNode, startRedis } from "../../../test-support/redis.ts"
import { RedisStore } from "../src/index.ts"
import { build, commit, createRun, eventually, newLease, onClient, ownServer, patient } from "./fixtures.ts"
import { startProxy } from "./proxy.ts"

process.setMaxListeners(30)

const ignore = () => {}

const byUrl = ({ url }) => Effect.succeed(RedisStore.layer({ url, ...patient }))

const nodeRedis = (client) => client.on("error", ignore).connect()

const singles = [
  ["a URL", startRedis, byUrl],
  ["ioredis", startRedis, ({ url }) => onClient(() => new Redis(url).on("error", ignore), "disconnect")],
  ["node-redis", startRedis, ({ url }) => onClient(() => nodeRedis(createClient({ url })), "destroy")]
]

const clusters = [
  ["a cluster's URL", startClusterNode, byUrl],
  [
    "an ioredis cluster",
    startClusterNode,
    ({ url }) => onClient(() => new Cluster([url]).on("error", ignore), "disconnect")
  ],
  [
    "a node-redis cluster",
    startClusterNode,
    ({ url }) => onClient(() => nodeRedis(createCluster({ rootNodes: [{ url }] })), "destroy")
  ]
]

const behindProxy = (start = startRedis) =>
  Effect.gen(function* () {
    const proxy = yield* startProxy
    const server = yield* ownServer({ settings: { "cluster-announce-port": String(proxy.port) } }, start)
    proxy.leadTo(server.port)
    return { proxy, server }
  })

/** As the engine does when a call is past its bound. */
const giveUpOn = (call) =>
  Effect.map(Effect.flip(Effect.timeout(call, 100)), ({ _tag }) => expect(_tag).toBe("TimeoutException"))

const until = (isSo) => eventually(Effect.filterOrFail(Effect.void, isSo))

describe.runIf(canStartRedis("the Redis store's tests of silence")).concurrent("connections that go silent", () => {
  for (const [name, start, layerFor] of [...singles, ...clusters]) {
    it.scopedLive(`on ${name}, the repeat of a call goes out on a new one, and notices come back`, () =>
      Effect.gen(function* () {
        const { proxy } = yield* behindProxy(start)
        const { permits, store } = yield* build(yield* layerFor(proxy))
        const lease = newLease()
        const run = yield* createRun(store, { lease })
        let heard = 0
        yield* store.watch(run, "commit", () => heard++)

        // No call shows the silence yet, so the subscriber must find it by itself.
        proxy.silence()
        heard = 0
        yield* until(() => heard > 0)
        for (const after of [1, 2]) {
          proxy.silence()
          yield* giveUpOn(store.commit(run, commit(lease, after)))
          yield* Effect.all([store.commit(run, commit(lease, after)), permits.exchange([])], { concurrency: 2 })
        }
        expect(yield* store.events(run, 0, 9)).toEqual(["1", "2", "3"])
        // A subscriber that comes back gives one notice without a cause.
        heard = 0
        const change = store.commit(run, commit(lease, 3, { events: [] }))
        yield* eventually(Effect.filterOrFail(change, () => heard > 2))
      })
    )

    it.scopedLive(`on ${name}, a try to connect that is silent too holds up no later one`, () =>
      Effect.gen(function* () {
        const { proxy, server } = yield* behindProxy(start)
        const { store } = yield* build(yield* layerFor(proxy))
        const run = yield* createRun(store)
        const { accepted } = proxy
        proxy.silence()
        proxy.leadTo(undefined)
        yield* giveUpOn(store.head(run))
        const repeat = yield* Effect.fork(store.head(run))
        yield* until(() => proxy.accepted > accepted)
        proxy.leadTo(server.port)
        expect(yield* Fiber.join(repeat)).toMatchObject(run)
      })
    )

    it.scopedLive(`on ${name}, closing the layer waits for none of them, and leaves none of its own`, () =>
      Effect.gen(function* () {
        const { proxy } = yield* behindProxy(start)
        const scope = yield* Scope.make()
        const { store } = yield* Scope.extend(Effect.flatMap(layerFor(proxy), build), scope)
        const run = yield* createRun(store)
        yield* store.watchDue(ignore)
        const { accepted } = proxy
        proxy.silence()
        proxy.leadTo(undefined)
        yield* giveUpOn(store.head(run))
        const repeat = yield* Effect.fork(Effect.flip(store.head(run)))
        yield* until(() => proxy.accepted > accepted)
        yield* Scope.close(scope, Exit.void)
        expect(yield* Fiber.join(repeat)).toMatchObject({ _tag: "StoreError" })
        yield* until(() => proxy.open() === 0)
      })
    )
  }

  for (const [name, , layerFor] of singles) {
    it.scopedLive(
      `on ${name}, a subscriber that breaks as it subscribes again ends no process, and notices come back`,
      () =>
        Effect.gen(function* () {
          const { proxy } = yield* behindProxy()
          const { store } = yield* build(yield* layerFor(proxy))
          let notices = 0
          yield* store.watchDue(() => notices++)
          proxy.subscriptionsToBreak = 1
          proxy.drop()
          yield* until(() => proxy.subscriptionsToBreak === 0 && notices > 0)
        })
    )

    it.scopedLive(`on ${name}, a client that is stuck in reconnecting is replaced`, () =>
      Effect.gen(function* () {
        const { proxy, server } = yield* behindProxy()
        const { store } = yield* build(yield* layerFor(proxy))
        const run = yield* createRun(store)
        const { accepted } = proxy
        proxy.leadTo(undefined)
        proxy.drop()
        yield* until(() => proxy.accepted > accepted)
        proxy.leadTo(server.port)
        expect(yield* eventually(store.head(run))).toMatchObject(run)
      })
    )

    it.scopedLive(`on ${name}, a primary that was demoted is left for the one that the address now leads to`, () =>
      Effect.gen(function* () {
        const [{ proxy, server }, next] = [yield* behindProxy(), yield* ownServer()]
        const { store } = yield* build(yield* layerFor(proxy))
        const { store: direct } = yield* build(yield* byUrl(next))
        proxy.leadTo(next.port)
        yield* Effect.promise(() => server.command("REPLICAOF", "127.0.0.1", String(next.port)))
        const error = yield* Effect.flip(createRun(store))
        expect(error).toMatchObject({ transient: true, message: expect.stringContaining("READONLY") })
        const run = yield* createRun(store)
        expect(yield* direct.head(run)).toMatchObject(run)
      })
    )
  }

  it.scopedLive.each([
    ["ioredis", (url) => new Redis(url).on("error", ignore), "disconnect"],
    ["node-redis", (url) => nodeRedis(createClient({ url })), "destroy"]
  ])("the duplicate of a client of %s is in the database that the application selected", ([, make, close]) =>
    Effect.gen(function* () {
      const { proxy, server } = yield* behindProxy()
      yield* build(yield* byUrl(server))
      const select = async () => {
        const client = await Object(make)(proxy.url)
        await client.select(3)
        return client
      }
      const { store } = yield* build(yield* onClient(select, close))
      const run = yield* createRun(store)
      proxy.silence()
      yield* giveUpOn(store.head(run))
      expect(yield* store.head(run)).toMatchObject(run)
    })
  )

  it.scopedLive("runs that are at work finish, and no task runs twice", () =>
    Effect.gen(function* () {
      const { proxy } = yield* behindProxy()
      const gate = yield* Effect.makeLatch()
      let started = 0
      const work = Reducer.make({ execute: () => Effect.suspend(() => Effect.as(gate.await, ++started)) })
      const Work = Swarm.define({ name: "work", leaseTtl: "4 seconds", reducers: { work } })
      const swarm = Context.get(yield* Layer.build(Layer.provide(Work.layer, yield* byUrl(proxy))), Work)
      const runs = Array.from({ length: 15 }, (_, n) =>
        swarm
          .run({ scope: "scope", runId: `${n}`, tasks: [Work.task({ id: "task", reducer: "work" })] })
          .pipe(Effect.flatMap((run) => run.result))
      )
      const results = yield* Effect.fork(Effect.all(runs, { concurrency: 15 }))
      yield* until(() => started === 15)
      proxy.silence()
      yield* gate.open
      expect((yield* Fiber.join(results)).map(({ run }) => run.status)).toEqual(Array(15).fill("completed"))
      expect(started).toBe(15)
    })
  )

  it.scopedLive("a slow server fails no call, and a cancelled call costs no connection", () =>
    Effect.gen(function* () {
      const { proxy, server } = yield* behindProxy()
      const { store } = yield* build(yield* byUrl(proxy))
      const run = yield* createRun(store)
      server.pause()
      const slow = yield* Effect.fork(store.head(run))
      yield* giveUpOn(store.head(run))
      const repeat = yield* Effect.fork(store.head(run))
      yield* until(() => proxy.accepted > 1)
      server.resume()
      expect(yield* Fiber.joinAll([slow, repeat])).toMatchObject([run, run])
      yield* until(() => proxy.open() === 1)
    })
  )

  it.scopedLive("a call that is still awaited on a replaced connection ends by its own timeout", () =>
    Effect.gen(function* () {
      const { proxy } = yield* behindProxy()
      const { store } = yield* build(RedisStore.layer({ url: proxy.url, timeout: "2 seconds" }))
      const run = yield* createRun(store)
      proxy.silence()
      const awaited = yield* Effect.fork(Effect.flip(store.head(run)))
      yield* giveUpOn(store.head(run))
      yield* Effect.retry(store.head(run), Schedule.recurs(2))
      expect(yield* Fiber.join(awaited)).toMatchObject({
        transient: true,
        message: expect.stringContaining("No answer")
      })
      yield* until(() => proxy.open() === 1)
    })
  )
})
