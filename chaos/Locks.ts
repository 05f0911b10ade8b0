// Another session's locks on the store.
import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Client } from "pg"

/** Gives the effects that take SQLite's write lock, and give it back. */
export const onFile = Effect.fnUntraced(function* (filename: string) {
  const sql = yield* Effect.provide(SqliteClient.make({ filename, disableWAL: true }), Reactivity.layer)
  // Waiting inside SQLite would block this process, which may be the one that must wake the lock's holder.
  yield* sql`PRAGMA busy_timeout = 0`
  return {
    lock: Effect.orDie(Effect.retry(sql`BEGIN IMMEDIATE`, Schedule.spaced(10))),
    unlock: Effect.orDie(sql`ROLLBACK`)
  }
})

/** Locks a Postgres row until the scope closes: this run's, or that of any with a driver. It says whether it did. */
export const onRow = (url: string, runId?: string) =>
  Effect.gen(function* () {
    const client = yield* Effect.acquireRelease(
      Effect.sync(() => new Client(url).on("error", () => {})),
      (own) => Effect.promise(() => own.end())
    )
    const which =
      runId === undefined ? "lease_token IS NOT NULL" : `run_id = ${client.escapeLiteral(JSON.stringify(runId))}`
    yield* Effect.tryPromise(() => client.connect().then(() => client.query("BEGIN")))
    const lock = `SELECT FROM effect_swarm.swarm_runs WHERE ${which} LIMIT 1 FOR UPDATE`
    return (yield* Effect.tryPromise(() => client.query(lock))).rowCount === 1
  }).pipe(Effect.orElseSucceed(() => false))
