import { BudgetStore } from "@effect-swarm/core"
import { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Database } from "./Database.ts"
import type { Gate } from "./Locks.ts"

export const make = (database: Database, gate: Gate): BudgetStore.BudgetStore => ({
  charge: (id, accounts, estimate) => {
    const keys = accounts.map(SqlRows.accountText)
    const values = [
      id,
      ...SqlRows.amountValues(estimate),
      keys.map(SqlRows.hash),
      keys,
      accounts.map(({ limit }) => limit.nanoUsd),
      accounts.map(({ limit }) => limit.tokens),
      accounts.map(({ limit }) => limit.modelCalls),
      BudgetStore.chargeRetention
    ]
    return Effect.map(
      gate(
        keys.join(),
        database.write<SqlRows.AmountRow & { readonly place: SqlRows.Integer }>(
          `SELECT * FROM ${database.prefix}charge(${SqlRows.parameters(values)})`,
          values
        )
      ),
      ([full]) =>
        full ? { _tag: "Refused", index: Number(full.place), used: SqlRows.toAmount(full) } : { _tag: "Accepted" }
    )
  },

  correct: (id, actual) => Effect.asVoid(database.call("correct", [id, ...SqlRows.amountValues(actual)])),

  read: SqlQueries.readAccount(database),

  warn: SqlQueries.warnOnce({ ...database, query: database.write })
})
