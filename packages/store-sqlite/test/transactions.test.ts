import { SwarmStore } from "@effect-swarm/core"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { afterAll, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, TestClock } from "effect"
import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { testJoining } from "../../../test-support/joining.ts"
import { newRun } from "../../../test-support/stores.ts"
import { SqliteStore } from "../src/index.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-sqlite-"))
afterAll(() => rmSync(folder, { recursive: true }))

const open = Effect.gen(function* () {
  const filename = join(folder, `${randomUUID()}.db`)
  const context = yield* Layer.build(Layer.provideMerge(SqliteStore.layerClient, SqliteClient.layer({ filename })))
  const other = Context.get(yield* Layer.build(SqliteClient.layer({ filename })), SqliteClient.SqliteClient)
  const sql = Context.get(context, SqliteClient.SqliteClient)
  return { store: Context.get(context, SwarmStore.SwarmStore), sql, other }
})

testJoining(open)

it.scopedLive("a create that fails halfway leaves nothing in a transaction that goes on to commit", () =>
  Effect.gen(function* () {
    const { sql, store } = yield* open
    yield* sql`CREATE TRIGGER fault BEFORE INSERT ON effect_swarm_segments BEGIN SELECT RAISE(ABORT, 'no'); END`
    yield* sql.withTransaction(Effect.flip(store.joinTransaction(() => store.create(newRun()))))
    expect(yield* store.list({ limit: 1 })).toEqual([])
  })
)

it.scoped(
  "a call that doesn't join its caller's transaction fails for good, as a retry would only hold that open",
  () =>
    Effect.gen(function* () {
      const { sql, store } = yield* open
      const call = yield* Effect.fork(Effect.flip(sql.withTransaction(store.head(newRun().origin))))
      yield* TestClock.adjust("5 seconds")
      expect(yield* Fiber.join(call)).toMatchObject({ transient: false, message: expect.stringContaining("outside") })
    })
)

it.scopedLive("another connection's lock is a final error", () =>
  Effect.gen(function* () {
    const { other, sql, store } = yield* open
    yield* sql`PRAGMA busy_timeout = 0`
    yield* other`BEGIN IMMEDIATE`
    const error = yield* Effect.flip(sql.withTransaction(store.joinTransaction(() => store.create(newRun()))))
    expect(error).toMatchObject({ _tag: "StoreError", transient: false, message: expect.stringContaining("locked") })
  })
)
