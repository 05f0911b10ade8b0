import { SwarmStore } from "@effect-swarm/core"
import { PgClient } from "@effect/sql-pg"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Redacted, String } from "effect"
import { testJoining } from "../../../test-support/joining.ts"
import { hasPostgres, runSql, testDatabase } from "../../../test-support/postgres.ts"
import { head, newRun } from "../../../test-support/stores.ts"
import { PgStore } from "../src/index.ts"

describe.runIf(hasPostgres())("in the application's transaction", () => {
  let database
  beforeAll(async () => void (database = await testDatabase()))
  afterAll(() => database?.stop())

  const open = (maxConnections) =>
    Effect.gen(function* () {
      const { schema, url } = database
      yield* Effect.promise(() => runSql(url, `DROP SCHEMA IF EXISTS "${schema}" CASCADE`))
      const options = { url: Redacted.make(url), maxConnections, transformResultNames: String.snakeToCamel }
      const context = yield* Layer.build(Layer.provideMerge(PgStore.layerClient({ schema }), PgClient.layer(options)))
      const other = Context.get(yield* Layer.build(PgClient.layer(options)), PgClient.PgClient)
      return { store: Context.get(context, SwarmStore.SwarmStore), sql: Context.get(context, PgClient.PgClient), other }
    })

  testJoining(open(10))

  const inQueue = (runId, concurrency = 1) => {
    const run = newRun(runId)
    return { ...run, lease: null, origin: { ...run.origin, queue: { key: "a", concurrency } } }
  }
  const finish = (store, run, token) =>
    store.commit(run, { ...newRun().commit(1), token, head: { ...head, status: "completed", wakeAt: null } })

  it.scopedLive.each(["READ COMMITTED", "REPEATABLE READ"])(
    "a queue goes on beside an open transaction that adds to it: %s",
    (level) =>
      Effect.gen(function* () {
        const { sql, store } = yield* open(10)
        const [{ lease }, added, commit] = [newRun(), yield* Effect.makeLatch(), yield* Effect.makeLatch()]
        const driveNext = Effect.gen(function* () {
          const heads = yield* store.claim(["[]"], lease, 9)
          for (const run of heads) yield* finish(store, run, lease.token)
          return heads.map(({ runId }) => runId)
        })
        yield* store.create(inQueue("first"))
        const joined = store.joinTransaction(() => Effect.forEach(["late", "later"], (id) => store.create(inQueue(id))))
        const body = Effect.all([
          sql.unsafe(`SET TRANSACTION ISOLATION LEVEL ${level}`),
          joined,
          added.open,
          commit.await
        ])
        const transaction = yield* Effect.fork(sql.withTransaction(body))
        yield* added.whenOpen(store.create(inQueue("second")))
        expect(yield* Effect.replicateEffect(driveNext, 3)).toEqual([["first"], ["second"], []])
        yield* Effect.zipRight(commit.open, Fiber.join(transaction))
        expect(yield* store.dueRuns()).toMatchObject([{ count: 1 }])
        expect(yield* store.queues()).toEqual([{ key: "a", scope: "test", admitted: 1, waiting: 1 }])
        expect(yield* Effect.replicateEffect(driveNext, 3)).toEqual([["late"], ["later"], []])
      })
  )

  it.scopedLive(
    "a queue admits no run too many and strands none, under racing transactions, creators and workers",
    () =>
      Effect.gen(function* () {
        const { sql, store } = yield* open(10)
        const [live, done] = [new Set(), new Set()]
        let most = 0
        const create = (at) => {
          const call = store.create(inQueue(`${at}`, 3))
          return at % 2 ? call : sql.withTransaction(store.joinTransaction(() => call))
        }
        const work = Effect.gen(function* () {
          const { lease } = newRun()
          const heads = yield* store.claim(["[]"], lease, 2)
          for (const { uid } of heads) most = Math.max(most, live.add(uid).size)
          yield* Effect.sleep(2)
          for (const run of heads) {
            live.delete(run.uid)
            done.add(run.uid)
            yield* finish(store, run, lease.token)
          }
        })
        const workers = Array(5).fill(Effect.repeat(work, { until: () => done.size === 60 }))
        yield* Effect.all([...workers, ...Array.from({ length: 60 }, (_, at) => create(at))], {
          concurrency: "unbounded"
        })
        expect(most).toBeLessThanOrEqual(3)
        expect(yield* store.queues()).toEqual([])
      })
  )

  it.scopedLive("a pool of one is enough at any isolation level, and a conflict is final", () =>
    Effect.gen(function* () {
      const { sql, store } = yield* open(1)
      const rival = Context.get(yield* Layer.build(PgStore.layer(database)), SwarmStore.SwarmStore)
      const run = newRun()
      const calls = Effect.all([
        sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`,
        store.create(run),
        store.checkpointParts(run.origin, []),
        store.now,
        rival.create(newRun("taken")),
        store.create(newRun("taken"))
      ])
      const error = yield* Effect.flip(sql.withTransaction(store.joinTransaction(() => calls)))
      expect(error).toMatchObject({ transient: false, message: expect.stringContaining("could not serialize") })
    })
  )
})
