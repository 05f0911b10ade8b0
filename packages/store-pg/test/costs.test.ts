import { PermitStore, SwarmStore } from "@effect-swarm/core"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schedule } from "effect"
import { Pool } from "pg"
import { canStartPostgres, startPostgres } from "../../../test-support/postgres.ts"
import { head, newRun } from "../../../test-support/stores.ts"
import { PgStore } from "../src/index.ts"

describe.runIf(canStartPostgres("the Postgres cost tests"))("what calls cost on Postgres", () => {
  let server
  beforeAll(async () => void (server = await startPostgres({ autovacuum: "off" })))
  afterAll(() => server?.stop())

  /** A store on one connection, which keeps the plans that it made while the tables were small. */
  const open = Effect.fnUntraced(function* (schema) {
    const pool = yield* Effect.acquireRelease(
      Effect.sync(() => new Pool({ connectionString: server.url, max: 1, options: `-c search_path=${schema}` })),
      (own) => Effect.promise(() => own.end())
    )
    const context = yield* Layer.build(PgStore.layerPool(pool, { schema, listen: false }))
    const sql = (text) => Effect.promise(async () => (await pool.query(text)).rows)
    const counts = sql(`SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int AS pages,
        sum(pg_stat_get_xact_tuples_updated(oid) - pg_stat_get_xact_tuples_hot_updated(oid))::int AS moved,
        txid_current_if_assigned() IS NOT NULL AS wrote,
        EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory') AS locked
      FROM pg_class WHERE relnamespace = '${schema}'::regnamespace`)
    /** The pages that a call reads, and its updates that aren't HOT. */
    const costOf = Effect.fnUntraced(function* (call) {
      const [, [before], result, [after]] = yield* Effect.all([sql("BEGIN"), counts, call, counts, sql("COMMIT")])
      return { ...after, pages: after.pages - before.pages, moved: after.moved - before.moved, result }
    })
    const [store, permits] = [
      Context.get(context, SwarmStore.SwarmStore),
      Context.get(context, PermitStore.PermitStore)
    ]
    return { sql, costOf, store, permits }
  })

  const unleased = (origin, changes = {}) => {
    const run = newRun()
    return { ...run, lease: null, origin: { ...run.origin, ...origin }, head: { ...head, ...changes } }
  }

  /** Copies a run 5,000 times, into this many scopes. */
  const copies = ({ origin }, scopes) => {
    const same = `sequence, created_at, updated_at, wake_at, lease_expires_at, look_at, line, attention, definition_hash,
      signature_hash, uid, status, scope, run_id, definition, signature, summary, awaits_turn, queue_key, queue_hash,
      queue_concurrency, lease_token`
    return `INSERT INTO swarm_runs (key_hash, scope_hash, ${same})
      SELECT key_hash || int4send(n), ${scopes > 1 ? `sha256(int4send(n % ${scopes}))` : "scope_hash"}, ${same}
      FROM swarm_runs, generate_series(1, 5000) n WHERE uid = '${origin.uid}'`
  }

  it.scopedLive("a claim, and a queue's turn, read no more beside many due, sleeping, driven and queued runs", () =>
    Effect.gen(function* () {
      const { costOf, sql, store } = yield* open("crowded")
      const inQueue = (key) => ({ queue: { key, concurrency: 1 } })
      const round = Effect.gen(function* () {
        for (let at = 0; at < 10; at++) yield* store.create(unleased({ scope: `s${at}` }))
        const claim = yield* costOf(store.claim(["[]"], newRun().lease, 10))
        expect(claim.result).toHaveLength(10)
        const run = { ...unleased(inQueue("short")), lease: newRun().lease }
        const finished = { ...run.commit(1), token: run.lease.token, head: { ...head, status: "failed", wakeAt: null } }
        const turn = yield* costOf(Effect.zipRight(store.create(run), store.commit(run.origin, finished)))
        const last = yield* costOf(store.create(unleased(inQueue("long"), { wakeAt: null })))
        return [claim.pages, turn.pages, last.pages]
      })
      for (let warm = 0; warm < 6; warm++) yield* round
      const alone = yield* round
      const [due, asleep, driven, queued] = [
        unleased(),
        unleased({}, { wakeAt: 2 ** 50 }),
        newRun(),
        unleased(inQueue("long"))
      ]
      for (const run of [due, asleep, driven, queued]) {
        yield* store.create(run)
        yield* sql(copies(run, run === due ? 1000 : 5000))
      }
      const crowded = yield* round
      // The indexes are a level or two deeper.
      expect(Math.max(...crowded.map((pages, at) => pages / alone[at]))).toBeLessThan(3)
    })
  )

  it.scopedLive("a quiet scope's new run is in the next round, behind another's 5,000 that have just woken", () =>
    Effect.gen(function* () {
      const { sql, store } = yield* open("woken")
      const busy = unleased({ scope: "busy" }, { wakeAt: 2 ** 50 })
      yield* store.create(busy)
      yield* sql(`${copies(busy, 1)}; UPDATE swarm_runs SET wake_at = 1`)
      yield* store.create(unleased({ scope: "quiet" }, { wakeAt: yield* store.now }))
      const heads = yield* store.claim(["[]"], newRun().lease, 2)
      expect(heads.map(({ scope }) => scope).toSorted()).toEqual(["busy", "quiet"])
    })
  )

  it.scopedLive("a claimed run's commits and renewals change no index", () =>
    Effect.gen(function* () {
      const { costOf, store } = yield* open("hot")
      const run = newRun()
      yield* store.create({ ...run, lease: null, origin: { ...run.origin, queue: { key: "a", concurrency: 1 } } })
      expect((yield* costOf(store.claim(["[]"], run.lease, 1))).moved).toBe(1)
      const calls = [1, 2, 3].flatMap((at) => [
        store.commit(run.origin, run.commit(at)),
        store.renew(run.origin, run.lease)
      ])
      expect(yield* costOf(Effect.all(calls))).toMatchObject({ wrote: true, moved: 0 })
    })
  )

  it.scopedLive("an idle poll locks and writes nothing, waiters add nothing, and an idle key leaves no row", () =>
    Effect.gen(function* () {
      const { costOf, permits, sql } = yield* open("permits")
      const { lease, origin: run } = newRun()
      const take = (at, need = { key: "a", concurrency: 1 }) => ({
        _tag: "Take",
        run,
        lease,
        ticket: { id: `t${at}`, needs: [need] }
      })
      const takes = (from, length) => Array.from({ length }, (_, at) => take(from + at))
      const release = (at) => ({ _tag: "Release", id: `t${at}` })
      const handOver = (at) => costOf(permits.exchange([release(at), take(at + 1)]))
      yield* permits.exchange(takes(0, 10))
      const few = yield* handOver(0)
      yield* permits.exchange(takes(10, 2000))
      const many = yield* handOver(1)
      expect(many).toMatchObject({ wrote: true, locked: true, result: { standings: [{}, { _tag: "Held" }] } })
      expect(many.pages).toBeLessThan(3 * few.pages)
      const poll = yield* costOf(permits.exchange([]))
      expect(poll).toMatchObject({ wrote: false, locked: false })
      expect(poll.pages).toBeLessThan(20)

      yield* permits.exchange(Array.from({ length: 2010 }, (_, at) => release(2009 - at)))
      const rated = { key: "b", gap: 30, tokens: { amount: 1, limit: 9, span: 30 } }
      yield* permits.exchange([take(0, rated), release(0), { _tag: "HoldBack", key: "c", millis: 20 }])
      const rows = sql("SELECT key FROM swarm_limits UNION ALL SELECT id FROM swarm_tickets ORDER BY 1")
      expect(yield* rows).toEqual([{ key: '"b"' }, { key: '"c"' }])
      const polled = Effect.zipRight(permits.exchange([]), rows)
      yield* Effect.repeat(polled, { until: (left) => left.length === 0, schedule: Schedule.spaced(20) })
    })
  )
})
