import type { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import type { PgClient } from "@effect/sql-pg/PgClient"
import { TransactionConnection } from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { toStoreError } from "./Faults.ts"

const guard = <A, R>(effect: Effect.Effect<A, SqlError, R>): Effect.Effect<A, StoreError, R> =>
  Effect.catchAllDefect(
    Effect.mapError(effect, ({ cause }) => toStoreError(cause)),
    toStoreError
  )

/** Statements on a bare connection open no spans. */
const queryOf =
  (connection: Connection): SqlQueries.Query =>
  (text, values = []) =>
    guard(connection.execute(text, values, undefined))

/** Finds the way to run a statement in its fiber's transaction, if that is in one. */
export type Finder = Effect.Effect<SqlQueries.Query | undefined>

/** All clients keep their transactions under one tag, but each has a class of its own for its connections. */
export const ofClient = (client: PgClient): Effect.Effect<Finder, StoreError> =>
  Effect.map(Effect.scoped(guard(client.reserve)), (own) =>
    Effect.map(Effect.serviceOption(TransactionConnection), (found) => {
      const [connection] = Option.getOrElse(found, () => [])
      if (connection?.constructor !== own.constructor) return undefined
      // To interrupt a statement, the client would take another connection and cancel it, which ends the transaction.
      return (text, values) => Effect.uninterruptible(queryOf(connection)(text, values))
    })
  )
