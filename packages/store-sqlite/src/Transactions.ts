import type { StoreError } from "@effect-swarm/core"
import type { JoinedCalls } from "@effect-swarm/store-sql"
import type { SqliteClient } from "@effect/sql-sqlite-node/SqliteClient"
import { TransactionConnection } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { executeOn, reserve } from "./Connections.ts"
import { type Database, type Session, sessionOn } from "./Database.ts"
import { toStoreError } from "./Faults.ts"
import { admit, touch } from "./Schema.ts"

/** What the calls that join a transaction need of a `Database`. */
export type Statements = Pick<Database, "query" | "write">

const atomically = <A>(session: Session, body: () => A) => {
  const { query } = session
  query("SAVEPOINT effect_swarm")
  try {
    // A transaction that reads first can't wait for another process's lock.
    touch(session)
    const outcome = body()
    query("RELEASE effect_swarm")
    return outcome
  } catch (fault) {
    // After some faults, such as a full disk, SQLite has rolled back the whole transaction.
    Either.try(() => ["ROLLBACK TO", "RELEASE"].forEach((verb) => query(`${verb} effect_swarm`)))
    throw fault
  }
}

/**
 * Gives the effect that finds the calls on its fiber's transaction. They take none of the store's locks, whose holder may
 * be waiting for that transaction.
 */
export const ofClient = Effect.fnUntraced(function* (
  client: SqliteClient,
  notifyDue: () => void,
  callsOn: (statements: Statements, notifyDue: () => void) => JoinedCalls.Calls
): Effect.fn.Return<Effect.Effect<JoinedCalls.Calls | undefined>, StoreError, Scope> {
  const path = client.config.filename
  const [clock, runtime, scope] = [yield* Effect.clock, yield* Effect.runtime<never>(), yield* Effect.scope]
  const connection = yield* Effect.scoped(reserve(client))
  const [execute, check] = [executeOn(connection), admit(path)]

  const use: Database["use"] = (body) =>
    Effect.try({
      try: () => body(sessionOn(execute, clock.unsafeCurrentTimeMillis())),
      catch: (thrown) => toStoreError(path, thrown)
    })

  const statements: Statements = {
    query: (text, values) => use((session) => session.query(text, values)),
    write: (body) =>
      Effect.flatten(
        use((session) =>
          atomically(session, () => {
            check(session)
            return body(session)
          })
        )
      )
  }

  // The connection is free again only once the transaction has ended.
  const notifyAfter = Effect.scoped(client.reserve).pipe(
    Effect.map(notifyDue),
    Effect.interruptible,
    Effect.forkIn(scope)
  )
  const calls = callsOn(statements, () => void Runtime.runFork(runtime, notifyAfter))

  // All clients keep their transactions under one tag.
  return Effect.map(Effect.serviceOption(TransactionConnection), (found) =>
    Option.exists(found, ([theirs]) => theirs === connection) ? calls : undefined
  )
})
