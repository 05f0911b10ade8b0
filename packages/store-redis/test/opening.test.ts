import { describe, expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Effect } from "effect"
import { Redis } from "ioredis"
import { inspect } from "node:util"
import { createClient } from "redis"
import { canStartRedis } from "../../../test-support/redis.ts"
import { freePort } from "../../../test-support/servers.ts"
import { RedisStore } from "../src/index.ts"
import { build, commit, createRun, eventually, newLease, ownServer, setUp, tagOf } from "./fixtures.ts"

const password = "hunter2-p@ss"

const urlFor = (port, rest = "") => `redis://:${encodeURIComponent(password)}@127.0.0.1:${port}${rest}`

const failureOf = (options) =>
  Effect.flip(build(RedisStore.layer(options))).pipe(
    Effect.tap((error) => expect(inspect(error, { depth: null })).not.toContain("hunter2"))
  )

describe("bad options", () => {
  it.scopedLive("a server that is down is named, with the remedy and without the password", () =>
    Effect.gen(function* () {
      const port = yield* Effect.promise(freePort)
      const error = yield* failureOf({ url: urlFor(port) })
      expect(error).toMatchObject({ _tag: "StoreError", transient: true })
      expect(error.message).toMatch(new RegExp(`^Redis at 127.0.0.1:${port} .*ECONNREFUSED.*server is running`))
    })
  )

  it.scopedLive("a bad URL, prefix or timeout is refused", () =>
    Effect.gen(function* () {
      const port = yield* Effect.promise(freePort)
      const url = urlFor(port)
      const urls = ["", "hunter2", "redis://", url.replace("redis", "http"), `${url}/x`, url.replace("%40", "#")]
      for (const options of [
        ...urls.map((url) => ({ url })),
        ...["", "{a}", "a b", "\ud800"].map((prefix) => ({ url, prefix })),
        { url: undefined },
        { url: `${url}?prefix=a` },
        ...[0, "soon"].map((timeout) => ({ url, timeout }))
      ]) {
        expect((yield* failureOf(options))._tag).toBe("InvalidInput")
      }
    })
  )

  it.scopedLive("a client that was never connected is reported", () =>
    Effect.gen(function* () {
      const client = createClient({ url: urlFor(yield* Effect.promise(freePort)) })
      const error = yield* Effect.flip(build(RedisStore.layerClient({ client })))
      expect(error.message).toContain("The client is not connected")
    })
  )
})

describe.runIf(canStartRedis("the Redis store's tests of opening"))("opening", () => {
  it.scopedLive("layerConfig reads a redacted URL and a prefix", () =>
    Effect.gen(function* () {
      const server = yield* ownServer({ settings: { requirepass: password } })
      const layer = RedisStore.layerConfig({ url: Config.redacted("URL"), prefix: Config.string("PREFIX") })
      yield* Effect.withConfigProvider(build(layer), ConfigProvider.fromJson({ URL: server.url, PREFIX: "app" }))
      expect((yield* Effect.promise(() => server.command("KEYS", "*"))).toSorted()).toEqual([
        "{app}:schema",
        "{app}:version"
      ])
    })
  )

  it.scopedLive("a wrong or missing password, or an unknown database, is a lasting error", () =>
    Effect.gen(function* () {
      const { port } = yield* ownServer({ settings: { requirepass: "other" } })
      for (const [url, cause] of [
        [urlFor(port), /WRONGPASS.*Check the user name and the password/],
        [`redis://127.0.0.1:${port}`, /NOAUTH.*Check the user name and the password/],
        [`redis://:other@127.0.0.1:${port}/99`, /DB index is out of range/]
      ]) {
        expect(yield* failureOf({ url })).toMatchObject({ transient: false, message: expect.stringMatching(cause) })
      }
    })
  )

  it.scopedLive(
    "a schema that shuts this release out is refused with both versions, also by a store that was already open",
    () =>
      Effect.gen(function* () {
        const { redis, server, store } = yield* setUp()
        yield* redis("MSET", "{p}:schema", "3", "{p}:version", "4")
        const error = yield* failureOf({ url: server.url, prefix: "p" })
        expect(error).toMatchObject({ _tag: "FormatTooNew", found: 4, supported: 2 })
        expect(yield* Effect.flip(createRun(store))).toMatchObject({ transient: false, message: error.message })
        expect((yield* redis("KEYS", "*")).toSorted()).toEqual(["{p}:schema", "{p}:version"])

        yield* redis("SET", "{p}:schema", "someone else's")
        expect((yield* failureOf({ url: server.url, prefix: "p" })).message).toContain("a prefix of its own")
      })
  )

  /** A server that holds a run, and whose settings were changed afterwards. */
  const reconfigured = ({ acl = [], ...settings }) =>
    Effect.gen(function* () {
      const { redis, server, store } = yield* setUp()
      const run = yield* createRun(store)
      for (const setting of Object.entries(settings)) yield* redis("CONFIG", "SET", ...setting)
      yield* redis("ACL", "SETUSER", "default", ...acl)
      const open = (options) => build(RedisStore.layer({ url: server.url, prefix: "p", ...options }))
      return { redis, run, open, url: server.url }
    })

  it.scopedLive.each([
    [{ appendonly: "no", appendfsync: "everysec" }, /appendonly is off.*appendfsync is everysec/],
    [{ appendfsync: "no" }, /appendfsync is no/],
    [{ "no-appendfsync-on-rewrite": "yes" }, /no-appendfsync-on-rewrite is on/],
    [{ "maxmemory-policy": "allkeys-lfu", appendonly: "no", acl: ["-config"] }, /allkeys-lfu.*appendonly is off/],
    [{ "maxmemory-policy": "allkeys-lru", appendonly: "no", acl: ["-info"] }, /allkeys-lru.*appendonly is off/]
  ])("a server that says it can lose commits is read, and written only with durable: false: %j", ([settings, cause]) =>
    Effect.gen(function* () {
      const { open, run, url } = yield* reconfigured(settings)
      const { budgets, store } = yield* open()
      const charge = budgets.charge("id", [], { nanoUsd: 1, tokens: 1, modelCalls: 1 })
      for (const write of [createRun(store), store.acquire(run, newLease()), charge]) {
        const error = yield* Effect.flip(write)
        expect(error).toMatchObject({ _tag: "StoreError", transient: false, message: expect.stringMatching(cause) })
        expect(error.message).toContain("durable: false")
      }
      expect(yield* store.list({ limit: 9 })).toMatchObject([{ uid: run.uid, lease: null }])
      for (const options of [{ durable: false }, { url: `${url}?durable=false` }])
        yield* createRun((yield* open(options)).store)
      expect(yield* store.list({ limit: 9 })).toHaveLength(3)
    })
  )

  it.scopedLive("a refused store writes as soon as the setting is mended", () =>
    Effect.gen(function* () {
      const { open, redis } = yield* reconfigured({ appendfsync: "everysec" })
      const { store } = yield* open()
      expect(yield* tagOf(createRun(store))).toBe("StoreError")
      yield* redis("CONFIG", "SET", "appendfsync", "always")
      expect(yield* tagOf(createRun(store))).toBe("ok")
    })
  )

  it.scopedLive.each([
    { "maxmemory-policy": "volatile-lru" },
    { appendonly: "no", acl: ["resetkeys", "~{p}:*", "resetchannels", "-config", "-info"] }
  ])("with safe or hidden settings, the store works: %j", (settings) =>
    Effect.gen(function* () {
      const { store } = yield* (yield* reconfigured(settings)).open()
      const lease = newLease()
      const run = yield* createRun(store, { lease })
      yield* store.watch(run, "commit", () => {})
      yield* store.commit(run, commit(lease, 1))
      expect((yield* store.head(run)).sequence).toBe(2)
    })
  )

  it.scopedLive("a replica is read, and a write to it is a lasting error", () =>
    Effect.gen(function* () {
      const { open, redis, run } = yield* reconfigured({ appendonly: "no" })
      yield* redis("REPLICAOF", "127.0.0.1", String(yield* Effect.promise(freePort)))
      const { store } = yield* open()
      expect(yield* store.head(run)).toMatchObject(run)
      const error = yield* Effect.flip(createRun(store))
      expect(error).toMatchObject({ transient: false, message: expect.stringContaining("Connect to the primary") })
    })
  )

  const onKeyPrefix = (url, keyPrefix, prefix) =>
    Effect.acquireRelease(
      Effect.promise(() => createClient({ url, keyPrefix }).connect()),
      (client) => Effect.sync(() => client.destroy())
    ).pipe(Effect.flatMap((client) => build(RedisStore.layerClient({ client, prefix }))))

  it.scopedLive("node-redis clients are kept apart by keyPrefix, under the same keys as ioredis", () =>
    Effect.gen(function* () {
      const { url } = yield* ownServer()
      const run = yield* createRun((yield* onKeyPrefix(url, "staging:")).store)
      expect(yield* (yield* onKeyPrefix(url, "production:")).store.list({ limit: 9 })).toEqual([])
      const { store } = yield* build(RedisStore.layer({ url: `${url}?keyPrefix=staging:` }))
      expect(yield* store.list({ limit: 9 })).toMatchObject([run])
    })
  )

  it.scopedLive("runs that were stored without the keyPrefix are pointed out, and both remedies work", () =>
    Effect.gen(function* () {
      const { redis, run, url } = yield* reconfigured({})
      const { message } = yield* Effect.flip(onKeyPrefix(url, "app:", "p"))
      expect(message).toContain("a client without keyPrefix")
      expect(yield* (yield* onKeyPrefix(url, undefined, "p")).store.list({ limit: 9 })).toMatchObject([run])
      yield* redis(...message.split("once: ")[1].split(" "))
      expect(yield* (yield* onKeyPrefix(url, "app:", "p")).store.list({ limit: 9 })).toEqual([])
    })
  )

  it.scopedLive("create: false opens only a prefix that holds a store, and writes nothing", () =>
    Effect.gen(function* () {
      const { redis, server } = yield* setUp()
      yield* build(RedisStore.layer({ url: server.url, prefix: "p", create: false }))
      expect((yield* failureOf({ url: server.url, prefix: "q", create: false })).message).toMatch(/no store.*"q"/)
      expect((yield* redis("KEYS", "*")).toSorted()).toEqual(["{p}:schema", "{p}:version"])
    })
  )

  it.scopedLive("closing ends the store's connections, and leaves the application's open", () =>
    Effect.gen(function* () {
      const server = yield* ownServer()
      const ioRedis = new Redis(server.url, { lazyConnect: true })
      const nodeRedis = yield* Effect.promise(() => createClient({ url: server.url }).connect())
      yield* Effect.addFinalizer(() => Effect.sync(() => [ioRedis.disconnect(), nodeRedis.destroy()]))
      const layers = [ioRedis, nodeRedis].map((client) => RedisStore.layerClient({ client }))
      for (const layer of [RedisStore.layer({ url: server.url }), ...layers]) {
        const watch = Effect.flatMap(build(layer), ({ store }) =>
          Effect.flatMap(createRun(store), (run) =>
            // The second subscriber is still connecting when the store closes.
            Effect.zipRight(
              store.watch(run, "commit", () => {}),
              Effect.timeoutOption(
                store.watch(run, "request", () => {}),
                0
              )
            )
          )
        )
        yield* Effect.scoped(watch)
      }
      yield* Effect.sleep(100)
      const info = Effect.promise(() => ioRedis.info("clients"))
      yield* eventually(Effect.filterOrFail(info, (text) => text.includes("connected_clients:2\r")))
      expect(yield* Effect.promise(() => nodeRedis.ping())).toBe("PONG")
    })
  )
})
