import { SwarmStore } from "@effect-swarm/core"
import { PgClient } from "@effect/sql-pg"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, String } from "effect"
import { testJoining } from "../../../test-support/joining.ts"
import { hasPostgres, runSql, testDatabase } from "../../../test-support/postgres.ts"
import { newRun } from "../../../test-support/stores.ts"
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

  it.scopedLive("a pool of one is enough at any isolation level, and a conflict is final", () =>
    Effect.gen(function* () {
      const { sql, store } = yield* open(1)
      const rival = Context.get(yield* Layer.build(PgStore.layer(database)), SwarmStore.SwarmStore)
      const run = newRun()
      const calls = Effect.all([
        sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`,
        store.create(run),
        store.checkpointParts(run.origin, []),
        rival.create(newRun("taken")),
        store.create(newRun("taken"))
      ])
      const error = yield* Effect.flip(sql.withTransaction(store.joinTransaction(() => calls)))
      expect(error).toMatchObject({ transient: false, message: expect.stringContaining("could not serialize") })
    })
  )
})
