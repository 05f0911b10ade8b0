import { PermitStore, SwarmStore } from "@effect-swarm/core"
import { afterAll, expect, it, vi } from "@effect/vitest"
import Sqlite from "better-sqlite3"
import { Context, Effect, Fiber, Layer, TestClock } from "effect"
import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { head, newRun } from "../../../test-support/stores.ts"
import { SqliteStore } from "../src/index.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-sqlite-"))
afterAll(() => rmSync(folder, { recursive: true }))

const open = Effect.fnUntraced(function* (path = join(folder, `${randomUUID()}.db`)) {
  const context = yield* Layer.build(SqliteStore.layer({ path }))
  const [store, db] = [Context.get(context, SwarmStore.SwarmStore), new Sqlite(path)]
  yield* Effect.addFinalizer(() => Effect.sync(() => db.close()))
  const create = (origin = {}, wakeAt = 0) => {
    const run = newRun()
    return store.create({ ...run, origin: { ...run.origin, ...origin }, head: { ...head, wakeAt }, lease: null })
  }
  return { path, store, db, create, permits: Context.get(context, PermitStore.PermitStore) }
})

const { lease, origin: run } = newRun()

const take = (id) => ({ _tag: "Take", run, ticket: { id, needs: [{ key: "k", concurrency: 1 }] }, lease }) as const

it.scoped("a poll that finds nothing to do doesn't wait for the write lock", () =>
  Effect.gen(function* () {
    const { create, db, permits, store } = yield* open()
    const queue = { key: "q", concurrency: 1 }
    yield* Effect.all([create({ scope: "full", queue }), create({ queue }), create({}, 9), create({ signature: "1" })])
    yield* permits.exchange([take("a"), take("b")])
    db.exec("BEGIN IMMEDIATE")
    expect(yield* store.claim(["[]"], lease, 9, { perScope: 1, placed: [["full", 1]] })).toEqual([])
    expect(yield* permits.exchange([])).toEqual({ standings: [], offers: [] })
  })
)

it.scopedLive("a call that is given up while it waits for the lock is never made", () =>
  Effect.gen(function* () {
    const { create, db, permits, store } = yield* open()
    yield* create()
    db.exec("BEGIN IMMEDIATE")
    const calls = Effect.all([store.claim(["[]"], lease, 1), permits.exchange([take("a")])], { concurrency: 2 })
    yield* Effect.flatMap(Effect.zipLeft(Effect.fork(calls), Effect.sleep(30)), Fiber.interrupt)
    db.exec("COMMIT")
    yield* Effect.sleep(30)
    expect([yield* store.list({ limit: 9 }), yield* permits.keys()]).toMatchObject([[{ lease: null, claims: 0 }], []])
  })
)

it.scoped("thousands of runs that wake at once are all in line before the first is claimed", () =>
  Effect.gen(function* () {
    const { create, store } = yield* open()
    yield* Effect.all(
      Array.from({ length: 2100 }, () => create({}, 5)),
      { concurrency: "unbounded" }
    )
    yield* create({ runId: "urgent", priority: 1 }, 6)
    yield* TestClock.adjust(6)
    expect(yield* store.claim(["[]"], lease, 1)).toMatchObject([{ runId: "urgent" }])
    expect(yield* store.dueRuns()).toEqual([{ scope: "test", definition: "test", count: 2100, oldestAge: 1 }])
  })
)

it.scoped("two stores on one file share its permits", () =>
  Effect.gen(function* () {
    const first = yield* open()
    const second = yield* open(first.path)
    yield* first.permits.exchange([take("a")])
    expect((yield* second.permits.exchange([take("b")])).standings).toEqual([{ _tag: "Waiting", key: "k" }])
    yield* TestClock.adjust(lease.ttl)
    expect((yield* second.permits.exchange([])).offers).toMatchObject([{ id: "a" }, { id: "b" }])
    expect((yield* first.permits.exchange([])).offers).toEqual([])
  })
)

it.scoped("claims, queues and permits seek in their indexes, and scan no table", () =>
  Effect.gen(function* () {
    const { create, db, permits, store } = yield* open()
    const prepare = vi.spyOn(Sqlite.prototype, "prepare")
    yield* create({ queue: { key: "q", concurrency: 1 } }, 1)
    yield* TestClock.adjust(1)
    expect(yield* store.claim(["[]"], lease, 9)).toHaveLength(1)
    yield* permits.exchange([take("a"), take("b"), { _tag: "Release", id: "a" }])
    const texts = prepare.mock.calls.map(([text]) => text)
    prepare.mockRestore()
    const values = { now: 0, ...Array.from({ length: 40 }, () => 0) }
    const steps = texts.flatMap((text) =>
      db
        .prepare(`EXPLAIN QUERY PLAN ${text}`)
        .all(values)
        .map(({ detail }) => detail)
    )
    expect(steps.filter((step) => /^SCAN (?!json_each|kind|effect_swarm_version)/.test(step))).toEqual([])
    expect(steps.filter((step) => step.includes("B-TREE"))).toHaveLength(1)
    expect(steps.join()).toContain("runs_line (signature_hash=? AND is_suspect=? AND scope_hash>?)")
  })
)
