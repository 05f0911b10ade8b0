import { BudgetStore, Swarm, SwarmStore } from "@effect-swarm/core"
import { PgClient } from "@effect/sql-pg"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Option, Redacted, Schedule } from "effect"
import { randomUUID } from "node:crypto"
import { Client, Pool } from "pg"
import { canStartPostgres, runSql, startPostgres } from "../../../test-support/postgres.ts"
import { head, newRun } from "../../../test-support/stores.ts"
import { PgStore } from "../src/index.ts"
import { proxyTo } from "./proxy.ts"

describe.runIf(canStartPostgres())("a Postgres in trouble", () => {
  let server
  beforeAll(async () => void (server = await startPostgres()))
  afterAll(() => server?.stop())

  const sql = (text) => Effect.promise(() => runSql(server.url, text))
  const storeOf = (layer) => Effect.map(Layer.build(layer), Context.get(SwarmStore.SwarmStore))
  const open = (options) => storeOf(PgStore.layer({ url: server.url, listen: false, ...options }))
  const until = (effect, passes) => Effect.repeat(effect, { until: passes, schedule: Schedule.spaced(10) })
  const atOnce = (length, call) =>
    Effect.all(
      Array.from({ length }, (_, at) => call(at)),
      { concurrency: "unbounded" }
    )
  const givesUp = (call) =>
    Effect.map(Effect.timeoutOption(call, 100), (result) => expect(result).toEqual(Option.none()))
  const fillPool = (store) => atOnce(30, () => store.now)

  /** Another session, in a transaction that has run this. Gives the way to commit it. */
  const holding = Effect.fnUntraced(function* (text) {
    const client = new Client(server.url)
    yield* Effect.addFinalizer(() => Effect.promise(() => client.end()))
    yield* Effect.promise(() => client.connect().then(() => client.query(`BEGIN; ${text}`)))
    return Effect.promise(() => client.query("COMMIT"))
  })

  const layers = {
    layer: (url, options) => PgStore.layer({ url, ...options }),
    layerPool: (url, options) =>
      Effect.acquireRelease(
        Effect.sync(() => new Pool({ connectionString: url })),
        (pool) => Effect.promise(() => pool.end())
      ).pipe(
        Effect.map((pool) => PgStore.layerPool(pool, options)),
        Layer.unwrapScoped
      ),
    layerClient: (url, options) =>
      Layer.provide(PgStore.layerClient(options), PgClient.layer({ url: Redacted.make(url) }))
  }

  it.scopedLive.each(Object.keys(layers))(
    "once all connections are silent, a call's first repeat works, and notices return: %s",
    (way) =>
      Effect.gen(function* () {
        const [proxy, run] = [yield* proxyTo(server.url), newRun()]
        const store = yield* storeOf(layers[way](proxy.url, { schema: "silent" }))
        yield* store.create(run)
        yield* fillPool(store)
        let notices = 0
        yield* store.watch(run.origin, "request", () => notices++)
        proxy.silence()
        const commit = store.commit(run.origin, run.commit(1))
        yield* givesUp(commit)
        yield* commit
        yield* fillPool(store)
        // The first notice is the reconnect's.
        yield* until(Effect.void, () => notices === 1)
        yield* (yield* open({ schema: "silent" })).send(run.origin, { id: "a", data: "1" })
        yield* until(Effect.void, () => notices === 2)
        expect(proxy.connections().slice(0, 11)).toEqual(Array(11).fill(false))
        expect(yield* store.events(run.origin, 0, 9)).toEqual(["1", "2"])
      })
  )

  it.scopedLive("on a pool of one, each kind of call gives its silent connection up", () =>
    Effect.gen(function* () {
      const [proxy, run] = [yield* proxyTo(server.url), newRun()]
      const url = `${proxy.url}?options=-c%20default_transaction_isolation%3Dserializable`
      const store = yield* open({ url, schema: "silent", maxConnections: 1 })
      for (const call of [store.create(run), store.inbox(run.origin), store.renew(run.origin, run.lease)]) {
        proxy.silence()
        yield* atOnce(3, () => givesUp(call))
        yield* call
      }
      expect(proxy.connections()).toEqual([false, false, false, true])
    })
  )

  it.scopedLive(
    "a call that leaves a shared statement is repeated on another connection, while the others wait on",
    () =>
      Effect.gen(function* () {
        const [proxy, first, second] = [yield* proxyTo(server.url), newRun(), newRun()]
        const store = yield* open({ url: proxy.url, schema: "silent" })
        yield* fillPool(store)
        proxy.silence()
        const patient = yield* Effect.fork(store.create(first))
        yield* givesUp(store.create(second))
        yield* store.create(second)
        expect(patient.unsafePoll()).toBeNull()
      })
  )

  it.scopedLive("connections that never got ready make room for new ones", () =>
    Effect.gen(function* () {
      const proxy = yield* proxyTo(server.url)
      const store = yield* open({ url: proxy.url, schema: "silent", maxConnections: 1 })
      proxy.silence(true)
      yield* until(givesUp(store.now), () => proxy.connections().length === 2)
      proxy.reopen()
      // The pool's own limit for a connection is ten seconds.
      yield* Effect.retry(Effect.timeout(store.now, 500), { times: 12 })
      expect(proxy.connections()).toEqual([false, false, true])
    })
  )

  it.scopedLive("an interrupted call leaves a sound pool its connections", () =>
    Effect.gen(function* () {
      const [proxy, run] = [yield* proxyTo(server.url), newRun()]
      const store = yield* open({ url: proxy.url, schema: "sound" })
      yield* store.create(run)
      yield* fillPool(store)
      yield* holding("SELECT FROM sound.swarm_runs FOR UPDATE")
      yield* givesUp(store.renew(run.origin, run.lease))
      yield* fillPool(store)
      expect(proxy.connections().slice(0, 10).filter(Boolean).length).toBeGreaterThanOrEqual(5)
    })
  )

  it.scopedLive("closing the layer closes every silent connection, with calls under way", () =>
    Effect.gen(function* () {
      const proxy = yield* proxyTo(server.url)
      const stuck = yield* Effect.scoped(
        Effect.gen(function* () {
          const store = yield* open({ url: proxy.url, schema: "silent", listen: true })
          yield* fillPool(store)
          proxy.silence()
          return yield* Effect.zipLeft(Effect.forkDaemon(Effect.flip(store.now)), Effect.sleep(10))
        })
      )
      expect(yield* Fiber.join(stuck)).toMatchObject({ _tag: "StoreError" })
      yield* until(Effect.void, () => !proxy.connections().includes(true))
    })
  )

  it.scopedLive("runs finish their work through a silence, and none of it is repeated", () =>
    Effect.gen(function* () {
      const [proxy, silenced, started] = [yield* proxyTo(server.url), yield* Effect.makeLatch(), []]
      const execute = (_, { runId }) => {
        if (started.push(runId) === 15) void (proxy.silence(), silenced.unsafeOpen())
        return silenced.await
      }
      const Work = Swarm.define({ name: "work", leaseTtl: "6 seconds", reducers: { r: { execute } } })
      const layer = Layer.provide(Work.layer, PgStore.layer({ url: proxy.url, schema: "driven" }))
      const work = Context.get(yield* Layer.build(layer), Work)
      const start = (at) => work.run({ scope: "s", runId: `${at}`, tasks: [{ id: "t", reducer: "r" }] })
      yield* atOnce(15, (at) => Effect.flatMap(start(at), (run) => run.result))
      const statuses = yield* sql("SELECT status, count(*)::int FROM driven.swarm_runs GROUP BY status")
      expect(statuses).toEqual([{ status: "completed", count: 15 }])
      expect(started).toHaveLength(15)
    })
  )

  it.scopedLive("a server that turns read-only is a transient fault, and its connections are all left", () =>
    Effect.gen(function* () {
      const pool = yield* Effect.acquireRelease(
        Effect.sync(() => new Pool({ connectionString: server.url })),
        (own) => Effect.promise(() => own.end())
      )
      const [store, run] = [yield* storeOf(PgStore.layerPool(pool, { schema: "demoted", listen: false })), newRun()]
      yield* Effect.promise(async () => {
        const clients = await Promise.all(Array.from({ length: 10 }, () => pool.connect()))
        for (const client of clients)
          await client.query("SET default_transaction_read_only = on").then(() => client.release())
      })
      const message = expect.stringContaining("read-only")
      expect(yield* Effect.flip(store.create(run))).toMatchObject({ transient: true, message })
      yield* store.create(run)
      yield* atOnce(30, () => store.renew(run.origin, run.lease))
    })
  )

  it.scopedLive("only a locked run waits, however often it is called, and its calls go through once it is free", () =>
    Effect.gen(function* () {
      const store = yield* open({ schema: "locked" })
      const runs = Array.from({ length: 12 }, () => newRun())
      const [locked, ...others] = runs
      yield* atOnce(12, (at) => store.create(runs[at]))
      const free = yield* holding(`SELECT FROM locked.swarm_runs WHERE uid = '${locked.origin.uid}' FOR UPDATE`)
      const commit = (run, after) => store.commit(run.origin, run.commit(after))
      const send = (run, id) => store.send(run.origin, { id: `${id}`, data: "1" })
      const sends = yield* Effect.fork(atOnce(100, (at) => send(locked, at)))
      for (const after of [1, 2, 3]) {
        const repeats = [commit(locked, 1), store.renew(locked.origin, locked.lease)]
        yield* atOnce(13, (at) => (at < 2 ? givesUp(repeats[at]) : commit(others[at - 2], after)))
      }
      const held = yield* Effect.fork(commit(locked, 1))
      yield* atOnce(11, (at) => Effect.zipRight(send(others[at], 1), store.renew(others[at].origin, others[at].lease)))
      yield* store.release(others[0].origin, others[0].lease.token)
      expect(yield* store.claim(["[]"], newRun().lease, 9)).toMatchObject([others[0].origin])
      const waiting = sql("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
      yield* until(waiting, (rows) => rows.length <= 2)
      expect([held.unsafePoll(), sends.unsafePoll()]).toEqual([null, null])
      yield* Effect.all([free, Fiber.join(held), Fiber.join(sends)])
      expect(yield* store.inbox(locked.origin)).toHaveLength(100)
      const heads = yield* Effect.forEach(runs, ({ origin }) => store.head(origin))
      expect(heads.map(({ sequence }) => sequence)).toEqual([2, ...Array(11).fill(4)])
    })
  )

  it.scopedLive("more locked runs and accounts than connections leave the pool to the rest", () =>
    Effect.gen(function* () {
      const context = yield* Layer.build(PgStore.layer({ url: server.url, schema: "many", maxConnections: 3 }))
      const [store, budgets] = [SwarmStore.SwarmStore, BudgetStore.BudgetStore].map((tag) => Context.get(context, tag))
      const charge = (key) =>
        budgets.charge(randomUUID(), [{ key, period: "", limit: {} }], { nanoUsd: 0, tokens: 0, modelCalls: 1 })
      const [runs, other] = [Array.from({ length: 4 }, () => newRun()), newRun()]
      yield* Effect.all([...runs.map(store.create), charge("locked")])
      const free = yield* holding("SELECT FROM many.swarm_runs, many.swarm_accounts FOR UPDATE")
      const stuck = (at) => (at < 4 ? store.commit(runs[at].origin, runs[at].commit(1)) : charge("locked"))
      const held = yield* Effect.fork(atOnce(8, stuck))
      yield* until(sql("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"), (rows) => rows.length > 1)
      yield* Effect.all([store.create(other), store.commit(other.origin, other.commit(1)), charge("other")])
      expect(held.unsafePoll()).toBeNull()
      yield* Effect.zipRight(free, Fiber.join(held))
      expect((yield* budgets.read({ key: "locked", period: "" })).modelCalls).toBe(5)
    })
  )

  it.scopedLive.each(Object.keys(layers))(
    "a connection that ends as it opens fails its call, and not the process: %s",
    (way) =>
      Effect.gen(function* () {
        const proxy = yield* proxyTo(server.url)
        const store = yield* storeOf(layers[way](proxy.url, { schema: "brief", listen: false }))
        proxy.shutDown()
        const errors = (yield* atOnce(8, () => Effect.either(store.now))).flatMap(({ left }) => left ?? [])
        expect(new Set(errors.map(({ transient }) => transient))).toEqual(new Set([true]))
        proxy.reopen()
        expect(yield* store.workers).toEqual([])
      })
  )

  it.scopedLive("calls that give up on a locked table leave nothing waiting on the server", () =>
    Effect.gen(function* () {
      const store = yield* open({ schema: "altered" })
      yield* holding("LOCK altered.swarm_runs")
      const waiting = sql("SELECT FROM pg_stat_activity WHERE wait_event = 'relation'")
      const reads = yield* Effect.fork(atOnce(5, () => store.list({ limit: 1 })))
      yield* until(waiting, (rows) => rows.length === 5)
      yield* Fiber.interrupt(reads)
      yield* until(waiting, (rows) => rows.length === 0)
      expect(yield* store.workers).toEqual([])
    })
  )

  it.scopedLive("a run finishes though the next in its queue is locked, and a claim admits that one later", () =>
    Effect.gen(function* () {
      const store = yield* open({ schema: "queued" })
      const queued = (run) => ({ ...run, origin: { ...run.origin, queue: { key: "a", concurrency: 1 } } })
      const [first, second, third] = [newRun(), newRun(), newRun()].map(queued)
      for (const run of [first, { ...second, lease: null }, { ...third, lease: null }]) yield* store.create(run)
      const free = yield* holding(`SELECT FROM queued.swarm_runs WHERE uid = '${second.origin.uid}' FOR UPDATE`)
      yield* store.commit(first.origin, { ...first.commit(1), head: { ...head, status: "completed", wakeAt: null } })
      const claim = store.claim(["[]"], newRun().lease, 9)
      expect(yield* claim).toEqual([])
      yield* free
      expect(yield* claim).toMatchObject([second.origin])
      expect(yield* sql("SELECT FROM queued.swarm_queue_changes")).toEqual([])
    })
  )
})
