import { StoreError } from "@effect-swarm/core"
import { type SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import type { SqlClient } from "@effect/sql/SqlClient"
import { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { escapeIdentifier } from "pg"

export interface Database {
  readonly schema: string
  /** What stands before the name of a table or a function. */
  readonly prefix: string
  /** One statement, in one round trip and a transaction of its own. */
  readonly query: SqlQueries.Query
  /** The result of one of the store's functions. */
  readonly call: <A>(name: string, values: ReadonlyArray<unknown>) => Effect.Effect<A | null, StoreError>
  /** Several statements on one connection. */
  readonly session: <A, E>(body: (query: SqlQueries.Query) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>
}

/** SQL for one of the server's clocks, in milliseconds. */
export const millis = (clock: "clock_timestamp" | "statement_timestamp") =>
  `CAST(floor(extract(epoch FROM ${clock}()) * 1000) AS bigint)`

// Connection faults, conflicts, exhausted resources, shutdowns, lock timeouts, and a primary that became a standby.
const transientStates = /^(08|40|53|57|58|55P03|25006)/

const remedies: ReadonlyArray<readonly [state: RegExp, remedy: string]> = [
  [/^(28|3D)/, "Check the user, the password and the database in the URL."],
  [/^42501/, "Have the database's owner run PgStore.migrate with this role as grantTo."],
  [/^(42P01|42883|3F)/, "The store's schema is incomplete. Restore it from a backup."],
  [/^(08|57P)/, "Check that the server is running and can be reached."]
]

const reasonOf = (cause: unknown): string => {
  if (cause instanceof AggregateError) return cause.errors.map(reasonOf).join(", ")
  return cause instanceof Error ? cause.message : String(cause)
}

/** Keeps only the message, because the driver's errors may carry the connection's settings. */
export const toStoreError = (thrown: unknown): StoreError => {
  const cause = thrown instanceof SqlError ? thrown.cause : thrown
  // Only the server's own errors have a severity. The rest come from the connection.
  const state =
    Predicate.hasProperty(cause, "severity") && Predicate.hasProperty(cause, "code") ? `${cause.code}` : "08"
  const remedy = remedies.find(([pattern]) => pattern.test(state))?.[1] ?? ""
  return new StoreError({
    message: `The Postgres store failed: ${reasonOf(cause)}. ${remedy}`.trimEnd(),
    transient: transientStates.test(state)
  })
}

export const guard = <A, R>(effect: Effect.Effect<A, SqlError, R>): Effect.Effect<A, StoreError, R> =>
  Effect.catchAllDefect(Effect.mapError(effect, toStoreError), toStoreError)

/** `reserve` never joins a caller's transaction, and statements on a bare connection open no spans. */
export const make = (client: SqlClient, schema: string): Database => {
  // An interrupted caller leaves at once and the statement runs to its end. The client would otherwise cancel by
  // process id, which can hit the connection's next user.
  const session: Database["session"] = (body) =>
    guard(client.reserve).pipe(
      Effect.flatMap((connection) => body((text, values = []) => guard(connection.execute(text, values, undefined)))),
      Effect.scoped,
      Effect.uninterruptible,
      Effect.forkDaemon,
      Effect.flatMap((fiber) => Effect.flatten(fiber.await))
    )
  const query: SqlQueries.Query = (text, values) => session((send) => send(text, values))
  const prefix = `${escapeIdentifier(schema)}.swarm_`
  const call = <A>(name: string, values: ReadonlyArray<unknown>) =>
    Effect.map(
      query<{ readonly result: A }>(`SELECT ${prefix}${name}(${SqlRows.parameters(values)}) AS result`, values),
      ([row]) => row?.result ?? null
    )
  return { schema, prefix, query, call, session }
}
