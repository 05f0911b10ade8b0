import { describe, expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Effect, Logger } from "effect"
import { Redis } from "ioredis"
import { inspect } from "node:util"
import { createClient } from "redis"
import { canStartRedis } from "../../../test-support/redis.ts"
import { freePort } from "../../../test-support/servers.ts"
import { RedisStore } from "../src/index.ts"
import { build, commit, createRun, eventually, newLease, ownServer, setUp } from "./fixtures.ts"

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
      expect(yield* Effect.promise(() => server.command("KEYS", "*"))).toEqual(["{app}:schema"])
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

  it.scopedLive("a newer schema is refused with both versions, also by a store that was already open", () =>
    Effect.gen(function* () {
      const { redis, server, store } = yield* setUp()
      yield* redis("SET", "{p}:schema", "2")
      const error = yield* failureOf({ url: server.url, prefix: "p" })
      expect(error).toMatchObject({ _tag: "FormatTooNew", found: 2, supported: 1 })
      expect(yield* Effect.flip(createRun(store))).toMatchObject({ transient: false, message: error.message })
      expect(yield* redis("KEYS", "*")).toEqual(["{p}:schema"])

      yield* redis("SET", "{p}:schema", "someone else's")
      expect((yield* failureOf({ url: server.url, prefix: "p" })).message).toContain("a prefix of its own")
    })
  )

  const warningsOn = ({ acl = [], ...settings }) =>
    Effect.gen(function* () {
      const server = yield* ownServer({ settings })
      yield* Effect.promise(() => server.command("ACL", "SETUSER", "default", ...acl))
      const warnings = []
      const logger = Logger.make(({ logLevel, message }) => warnings.push(`${logLevel.label} ${message}`))
      yield* Effect.gen(function* () {
        const { store } = yield* build(RedisStore.layer({ url: server.url }))
        const lease = newLease()
        const run = yield* createRun(store, { lease })
        yield* store.watch(run, "commit", () => {})
        yield* store.commit(run, commit(lease, 1))
      }).pipe(Effect.provide(Logger.replace(Logger.defaultLogger, logger)))
      return warnings
    })

  it.scopedLive.each([
    [{ "maxmemory-policy": "allkeys-lru", appendonly: "no" }, /^WARN .*allkeys-lru.*noeviction.*appendonly is off/],
    [{ appendfsync: "everysec" }, /^WARN .*appendfsync is everysec/],
    [{ "maxmemory-policy": "allkeys-lfu", acl: ["-config"] }, /allkeys-lfu/]
  ])("settings that can lose runs get one warning: %j", ([settings, warning]) =>
    Effect.map(warningsOn(settings), (warnings) => expect(warnings).toEqual([expect.stringMatching(warning)]))
  )

  it.scopedLive.each([
    {},
    { "maxmemory-policy": "volatile-lru" },
    { appendonly: "no", acl: ["resetkeys", "~{effect-swarm}:*", "resetchannels", "-config", "-info"] }
  ])("safe or hidden settings get no warning, and the store works: %j", (settings) =>
    Effect.map(warningsOn(settings), (warnings) => expect(warnings).toEqual([]))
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
