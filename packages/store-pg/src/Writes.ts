import type { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { type Connections, inTransaction } from "./Connections.ts"
import { isWrongIsolation } from "./Faults.ts"

export interface Writes {
  /** Runs a statement that returns rows. `ctes` are the `name AS (…)` that it needs before it. */
  readonly write: <Row>(
    text: string,
    values?: ReadonlyArray<unknown>,
    ctes?: ReadonlyArray<string>
  ) => Effect.Effect<ReadonlyArray<Row>, StoreError>
  /** Runs a SELECT of function calls with no FROM, which is quicker to plan. */
  readonly invoke: SqlQueries.Query
}

/**
 * Both settings end with the transaction, so nothing is left on a session that is shared. The isolation level can't
 * change once a statement has begun, so setting it is a check, which fails the statement at any other level.
 */
const settings = `set_config('transaction_isolation', 'read committed', true) ||
  CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) ELSE '' END`

// A process that freezes before its COMMIT must not keep a run or a budget locked.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'"

/**
 * Every write is synchronous and at READ COMMITTED, where a function sees what the last holder of its lock wrote. It is
 * one round trip until a session turns out to have another default, and from then on has a transaction around it.
 * `admit` is SQL that gives text, or fails the statement if this release may not write.
 */
export const make = (
  { query, session }: Connections,
  isolation: string,
  admit: string,
  allowed: Effect.Effect<void, StoreError>
): Writes => {
  const guard = `${settings} || ${admit}`
  let needsTransaction = isolation !== "read committed"

  const send = <Row>(text: string, values?: ReadonlyArray<unknown>) => {
    const wrapped = () => {
      needsTransaction = true
      return session((own) => inTransaction(own, begin, own<Row>(text, values)))
    }
    return Effect.flatMap(allowed, () =>
      needsTransaction ? wrapped() : Effect.catchIf(query<Row>(text, values), isWrongIsolation, wrapped)
    )
  }

  return {
    invoke: (text, values) => send(`${text} WHERE ${guard} <> ''`, values),
    write: (text, values, ctes = []) =>
      send(`WITH ${[...ctes, `result AS (${text})`].join()} SELECT * FROM result WHERE (SELECT ${guard}) <> ''`, values)
  }
}
