import { BudgetStore, SwarmStore } from "@effect-swarm/core"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { afterAll, expect, it, vi } from "@effect/vitest"
import Sqlite from "better-sqlite3"
import { Config, ConfigProvider, Context, Effect, Fiber, Layer, TestClock } from "effect"
import { randomUUID } from "node:crypto"
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { contend } from "../../../test-support/contend.ts"
import { head, newRun } from "../../../test-support/stores.ts"
import { SqliteStore } from "../src/index.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-sqlite-"))
afterAll(() => rmSync(folder, { recursive: true }))

const newPath = () => join(folder, `${randomUUID()}.db`)
const open = (path) => Effect.map(Layer.build(SqliteStore.layer({ path })), Context.get(SwarmStore.SwarmStore))
const direct = (path) =>
  Effect.acquireRelease(
    Effect.sync(() => new Sqlite(path)),
    (db) => Effect.sync(() => db.close())
  )

const onClient = (options = {}) =>
  Layer.provideMerge(SqliteStore.layerClient, SqliteClient.layer({ filename: newPath(), ...options }))

it("processes create one file at the same moment, and share it", async () => {
  const reports = await contend(5, "sqlite", { path: join(folder, "new", "folder", "shared.db") })
  expect(reports.filter((report) => report.won)).toHaveLength(1)
  expect(reports.map((report) => report.sequence)).toEqual([31, 31, 31, 31, 31])
  expect(reports.reduce((sum, report) => sum + report.accepted, 0)).toBe(50)
})

it.scoped("runs outlive the layer, in WAL mode, beside the application's tables and user_version", () =>
  Effect.gen(function* () {
    const [path, run] = [newPath(), newRun()]
    const db = yield* direct(path)
    db.exec("PRAGMA user_version = 7; CREATE TABLE runs (mine); INSERT INTO runs VALUES (1)")
    yield* Effect.flatMap(SwarmStore.SwarmStore, (store) => store.create(run)).pipe(
      Effect.provide(SqliteStore.layerConfig({ path: Config.string("DB") })),
      Effect.withConfigProvider(ConfigProvider.fromJson({ DB: path }))
    )
    expect(yield* (yield* open(path)).events(run.origin, 0, 10)).toEqual(["1"])
    expect(db.prepare("SELECT mine FROM runs").all()).toEqual([{ mine: 1 }])
    expect(db.pragma("user_version", { simple: true })).toBe(7)
    expect(db.pragma("journal_mode", { simple: true })).toBe("wal")
  })
)

it.scoped("a path that can't be a database is named with the remedy, and left as it was", () =>
  Effect.gen(function* () {
    const notes = newPath()
    writeFileSync(notes, "Not a database. ".repeat(100))
    const remedies = [
      [notes, "Give the path of a SQLite"],
      [folder, "writable"],
      [join(notes, "a", "b.db"), "writable"],
      ["", "empty"]
    ]
    for (const [path, remedy] of remedies) {
      const error = yield* Effect.flip(open(path))
      expect(error).toMatchObject({ _tag: "StoreError", transient: false })
      expect(error.message).toContain(path)
      expect(error.message).toContain(remedy)
    }
    expect(readFileSync(notes, "utf8")).toBe("Not a database. ".repeat(100))
  })
)

it.scoped.each([undefined, "postgres://me:hunter2@db/app", '"x.db"', "jdbc:sqlite:x.db", "~/x.db", "file:./dev.db"])(
  "the path %j is refused, and makes no file",
  (path) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(open(path))
      expect(error).toMatchObject({ _tag: "StoreError", transient: false })
      expect(error.message).toMatch(/^(?!.*hunter2).*Give a file's path/)
      expect(existsSync(String(path))).toBe(false)
    })
)

it.scoped.each(["", undefined])("a client on the filename %j, whose database is temporary, is refused", (filename) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(
      Layer.build(Layer.provide(SqliteStore.layerClient, SqliteClient.layer({ filename })))
    )
    expect(error.message).toContain("temporary")
  })
)

it.effect("on a client without WAL, the end of a commit is synced too", () =>
  Effect.gen(function* () {
    const sql = yield* SqliteClient.SqliteClient
    expect(yield* sql`SELECT * FROM pragma_synchronous, pragma_fullfsync`).toEqual([{ synchronous: 3, fullfsync: 1 }])
  }).pipe(Effect.provide(onClient({ disableWAL: true })))
)

it.scoped("create: false opens a store that exists, and leaves anything else as it was", () =>
  Effect.gen(function* () {
    const [absent, other, path] = [join(folder, "absent", "x.db"), newPath(), newPath()]
    const existing = (at) => Layer.build(SqliteStore.layer({ path: at, create: false }))
    ;(yield* direct(other)).exec("CREATE TABLE mine (a)")
    const before = readFileSync(other)
    for (const at of [absent, other]) expect((yield* Effect.flip(existing(at))).message).toContain("There is no store")
    expect(existsSync(join(folder, "absent"))).toBe(false)
    expect(readFileSync(other)).toEqual(before)
    yield* open(path)
    yield* existing(path)
  })
)

it.scopedLive("a write waits for another connection's lock without blocking the event loop", () =>
  Effect.gen(function* () {
    const [path, run] = [newPath(), newRun()]
    const [store, db] = [yield* open(path), yield* direct(path)]
    db.exec("BEGIN IMMEDIATE")
    const creating = yield* Effect.fork(store.create(run))
    yield* Effect.sleep(50)
    expect(creating.unsafePoll()).toBeNull()
    db.exec("COMMIT")
    yield* Fiber.join(creating)
    expect((yield* store.head(run.origin)).sequence).toBe(1)
  })
)

it.scoped("a run whose row is damaged fails no list of the others", () =>
  Effect.gen(function* () {
    const [path, runs] = [newPath(), [newRun(), newRun()]]
    const [store, db] = [yield* open(path), yield* direct(path)]
    yield* Effect.forEach(runs, store.create)
    db.prepare("UPDATE effect_swarm_runs SET labels = '{', definition = 'x' WHERE uid = ?").run(runs[0].origin.uid)
    const summaries = new Map((yield* store.list({ limit: 9 })).map(({ summary, uid }) => [uid, summary]))
    expect(runs.map(({ origin }) => summaries.get(origin.uid))).toEqual(["", head.summary])
  })
)

it.scoped("missing rows make a run damaged, never shorter", () =>
  Effect.gen(function* () {
    const [path, run] = [newPath(), newRun()]
    const [store, db] = [yield* open(path), yield* direct(path)]
    yield* store.create(run)
    for (const after of [1, 2, 3]) yield* store.commit(run.origin, run.commit(after))
    db.exec("DELETE FROM effect_swarm_segments WHERE last_sequence IN (2, 4)")
    const reads = [
      store.events(run.origin, 0, 3),
      store.events(run.origin, 3, 9),
      store.bodies(run.origin, [2]),
      store.bodies(run.origin, [4])
    ]
    for (const read of reads) expect((yield* Effect.flip(read))._tag).toBe("RunDamaged")
  })
)

it.scoped("a fan task takes under 500 bytes, and prune leaves no row behind", () =>
  Effect.gen(function* () {
    const [path, run] = [newPath(), newRun()]
    const [store, db] = [yield* open(path), yield* direct(path)]
    const events = Array.from({ length: 120 }, () => ({ data: JSON.stringify("x".repeat(88)), body: '{"n":12345}' }))
    yield* store.create(run)
    for (let index = 0; index < 100; index++)
      yield* store.commit(run.origin, { ...run.commit(1 + index * 120), events })
    db.pragma("wal_checkpoint(TRUNCATE)")
    expect(statSync(path).size / 4000).toBeLessThan(500)
    yield* store.commit(run.origin, { ...run.commit(12_001), head: { ...head, status: "completed", wakeAt: null } })
    yield* store.prune({ before: 2, limit: 1 })
    expect(db.prepare("SELECT * FROM effect_swarm_segments").all()).toEqual([])
  })
)

it.scoped("a removed run's labels and workers that have expired leave no row behind", () =>
  Effect.gen(function* () {
    const [path, { origin, ...run }] = [newPath(), newRun()]
    const [store, db] = [yield* open(path), yield* direct(path)]
    const finished = { ...head, status: "completed", wakeAt: null }
    yield* store.create({ ...run, origin: { ...origin, labels: { a: "b" } }, head: finished })
    yield* store.delete(origin)
    yield* store.announce({ id: randomUUID(), code: "1", ttl: 10 })
    yield* TestClock.adjust(10)
    yield* store.announce({ id: randomUUID(), code: "2", ttl: 0 })
    for (const table of ["labels", "workers"])
      expect(db.prepare(`SELECT * FROM effect_swarm_${table}`).all()).toEqual([])
  })
)

it.scoped("a list by labels seeks in each index by kind, time and uid", () =>
  Effect.gen(function* () {
    const path = newPath()
    const [store, db] = [yield* open(path), yield* direct(path)]
    const prepare = vi.spyOn(Sqlite.prototype, "prepare")
    yield* store.list({ scope: "a", labels: { a: "", b: "" }, limit: 1 })
    const [text] = prepare.mock.lastCall
    prepare.mockRestore()
    const plan = db.prepare(`EXPLAIN QUERY PLAN ${text}`).all({ now: 0, 1: 0, 2: 0, 3: 0, 4: 0 })
    expect(plan.flatMap(({ detail }) => /\(([^(]*) AND \(created_at,uid\)</.exec(detail)?.[1] ?? [])).toEqual([
      "hash=?",
      "hash=?",
      "scope_hash=? AND is_schedule=?"
    ])
  })
)

it.effect("a charge's id is kept for the retention and then forgotten, while its amount stays", () =>
  Effect.gen(function* () {
    const budgets = yield* BudgetStore.BudgetStore
    const account = { key: "user", period: "", limit: {} }
    const charge = (id) => budgets.charge(id, [account], { nanoUsd: 1, tokens: 0, modelCalls: 0 })
    yield* charge("old")
    for (const [wait, total] of [
      [BudgetStore.chargeRetention, 2],
      [1, 4]
    ]) {
      yield* TestClock.adjust(wait)
      yield* Effect.all([charge(randomUUID()), charge("old")])
      expect((yield* budgets.read(account)).nanoUsd).toBe(total)
    }
  }).pipe(Effect.provide(SqliteStore.layer({ path: newPath() })))
)

it.effect("on the application's client, a call from a transaction's fiber survives its rollback", () =>
  Effect.gen(function* () {
    const [sql, store, run] = [yield* SqliteClient.SqliteClient, yield* SwarmStore.SwarmStore, newRun()]
    const rolledBack = Effect.flatMap(
      Effect.zipLeft(Effect.forkDaemon(store.create(run)), Effect.yieldNow()),
      Effect.fail
    )
    yield* Fiber.join(yield* Effect.flip(sql.withTransaction(rolledBack)))
    expect((yield* store.head(run.origin)).sequence).toBe(1)
    expect(yield* sql`PRAGMA synchronous`).toEqual([{ synchronous: 2 }])
  }).pipe(Effect.provide(onClient()))
)

it.effect("on the application's client, a call that its transaction waits for fails instead of hanging", () =>
  Effect.gen(function* () {
    const [sql, store] = [yield* SqliteClient.SqliteClient, yield* SwarmStore.SwarmStore]
    const stuck = yield* Effect.fork(Effect.flip(sql.withTransaction(store.create(newRun()))))
    yield* TestClock.adjust("5 seconds")
    expect((yield* Fiber.join(stuck)).message).toContain("outside that transaction")
    expect(yield* store.list({ limit: 1 })).toEqual([])
  }).pipe(Effect.provide(onClient()))
)

it.scoped("a database that can't be written is refused with the remedy", () =>
  Effect.gen(function* () {
    const filename = newPath()
    writeFileSync(filename, "")
    const client = SqliteClient.layer({ filename, readonly: true, disableWAL: true })
    const error = yield* Effect.flip(Layer.build(Layer.provide(SqliteStore.layerClient, client)))
    expect(error).toMatchObject({ _tag: "StoreError", transient: false, message: expect.stringContaining("writable") })
  })
)

it.effect("a commit that fills the disk stores nothing, and succeeds once there is room", () =>
  Effect.gen(function* () {
    const [sql, store, run] = [yield* SqliteClient.SqliteClient, yield* SwarmStore.SwarmStore, newRun()]
    yield* store.create(run)
    const events = [{ data: "2" }, { data: "3", body: JSON.stringify("x".repeat(1_000_000)) }]
    yield* sql`PRAGMA max_page_count = 100`
    const error = yield* Effect.flip(store.commit(run.origin, { ...run.commit(1), events }))
    expect(error).toMatchObject({ transient: true, message: expect.stringContaining("Free some space") })
    yield* sql`PRAGMA max_page_count = 10000`
    yield* store.commit(run.origin, { ...run.commit(1), events })
    expect(yield* store.events(run.origin, 0, 9)).toEqual(["1", "2", "3"])
  }).pipe(Effect.provide(onClient()))
)

it.effect("prune makes room in a file that may not grow", () =>
  Effect.gen(function* () {
    const [sql, store] = [yield* SqliteClient.SqliteClient, yield* SwarmStore.SwarmStore]
    const events = [{ data: JSON.stringify("x".repeat(6_000_000)) }]
    const create = Effect.suspend(() =>
      store.create({ ...newRun(), head: { ...head, status: "completed", wakeAt: null }, events })
    )
    yield* create
    yield* sql`PRAGMA max_page_count = 1`
    expect((yield* Effect.flip(create)).message).toContain("Free some space")
    expect(yield* store.prune({ before: 2, limit: 9 })).toBe(1)
    yield* create
  }).pipe(Effect.provide(onClient()))
)

it.effect.each([
  ["a refusal", { token: randomUUID() }, "LeaseLost"],
  ["a fault", { events: [{ data: "2", body: JSON.stringify("x".repeat(1_000_000)) }] }, "StoreError"]
])("%s of one commit fails none of those that share its transaction", ([, spoil, tag]) =>
  Effect.gen(function* () {
    const [store, sql] = [yield* SwarmStore.SwarmStore, yield* SqliteClient.SqliteClient]
    const runs = [newRun(), newRun(), newRun()]
    yield* Effect.forEach(runs, store.create, { concurrency: "unbounded" })
    yield* sql`PRAGMA max_page_count = 100`
    const commits = runs.map((run, at) => store.commit(run.origin, { ...run.commit(1), ...(at === 1 && spoil) }))
    const outcomes = yield* Effect.all(commits, { concurrency: "unbounded", mode: "either" })
    expect(outcomes.map(({ left }) => left?._tag)).toEqual([undefined, tag, undefined])
    const heads = yield* Effect.forEach(runs, ({ origin }) => store.head(origin))
    expect(heads.map(({ sequence }) => sequence)).toEqual([2, 1, 2])
  }).pipe(Effect.provide(onClient()))
)
