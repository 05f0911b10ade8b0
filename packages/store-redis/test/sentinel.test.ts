import { describe, expect, it } from "@effect/vitest"
import { Effect, Schedule } from "effect"
import { Redis } from "ioredis"
import { canStartRedis, startSentinel } from "../../../test-support/redis.ts"
import { RedisStore } from "../src/index.ts"
import { build, commit, createRun, eventually, newLease, ownServer } from "./fixtures.ts"

const until = (server, command, text) =>
  eventually(
    Effect.filterOrFail(
      Effect.promise(() => server.command(...command)),
      (reply) => JSON.stringify(reply).includes(text)
    )
  )

describe.runIf(canStartRedis("the Redis store's Sentinel test"))("Sentinel", () => {
  it.scopedLive("a store follows a failover, and loses what the replica lacked", () =>
    Effect.gen(function* () {
      const primary = yield* ownServer({ settings: { "repl-diskless-sync-delay": "0" } })
      const replica = yield* ownServer()
      yield* Effect.promise(() => replica.command("REPLICAOF", "127.0.0.1", String(primary.port)))
      yield* until(replica, ["INFO"], "master_link_status:up")
      const sentinel = yield* ownServer(primary.port, startSentinel)
      const error = yield* Effect.flip(build(RedisStore.layer({ url: sentinel.url })))
      expect(error).toMatchObject({ transient: false, message: expect.stringMatching(/is a Sentinel.*layerClient/) })

      const sentinels = [{ host: "127.0.0.1", port: sentinel.port }]
      const client = yield* Effect.acquireRelease(
        Effect.sync(() => new Redis({ sentinels, name: "main" }).on("error", () => {})),
        (opened) => Effect.sync(() => opened.disconnect())
      )
      const { store } = yield* build(RedisStore.layerClient({ client }))
      const lease = newLease()
      const run = yield* createRun(store, { lease })
      let heard = 0
      yield* store.watch(run, "commit", () => heard++)
      yield* until(replica, ["KEYS", "*"], ":head")
      yield* until(sentinel, ["SENTINEL", "REPLICAS", "main"], '"ok"')

      // The replica can't log in again, as if it were cut off.
      yield* Effect.promise(() => replica.command("CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong"))
      yield* Effect.promise(() => primary.command("CLIENT", "KILL", "TYPE", "replica"))
      yield* store.commit(run, commit(lease, 1))
      yield* Effect.promise(primary.crash)
      yield* until(sentinel, ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"], String(replica.port))
      const patiently = (call) =>
        Effect.retry(call, { while: ({ transient }) => transient, schedule: Schedule.spaced(25), times: 600 })
      expect(yield* patiently(store.events(run, 0, 9))).toEqual(["1"])

      yield* patiently(store.commit(run, commit(lease, 1, { events: [{ data: '"again"' }] })))
      const { store: writer } = yield* build(RedisStore.layer({ url: replica.url }))
      heard = 0
      yield* eventually(Effect.filterOrFail(writer.commit(run, commit(lease, 2, { events: [] })), () => heard > 0))
      expect(yield* patiently(store.events(run, 0, 9))).toEqual(["1", '"again"'])
    })
  )
})
