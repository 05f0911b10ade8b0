import type { PermitStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { inScopes, scopeHashes } from "./Backlog.ts"
import { type Database, millis } from "./Database.ts"

const now = millis("statement_timestamp")

const hashText = (name: string) => `\\x${Buffer.from(SqlRows.nameHash(name)).toString("hex")}`

// `jsonb` can't hold every string, but it can hold every string's JSON.
const keyFields = (key: string) => ({ key: JSON.stringify(key), key_hash: hashText(key) })

/** A `swarm_need`. */
const needFields = ({ concurrency, gap, key, tokens, tolerance }: PermitStore.Need) => ({
  ...keyFields(key),
  concurrency,
  gap,
  tolerance,
  ...(tokens && { amount: tokens.amount, allowance: tokens.limit, span: tokens.span })
})

/** A `swarm_operation`, less its tag. */
const fieldsOf = (operation: PermitStore.Operation) => {
  switch (operation._tag) {
    case "Take": {
      const { isUrgent = false, lease, run, ticket } = operation
      return {
        ...lease,
        id: ticket.id,
        is_urgent: isUrgent,
        needs: ticket.needs.map(needFields),
        run: JSON.stringify({ ...SqlRows.keyOf(run), uid: run.uid }),
        scope: JSON.stringify(run.scope),
        scope_hash: hashText(run.scope)
      }
    }
    case "Renew":
      return { ...operation.lease, id: operation.id }
    case "Release": {
      const { id, isUnused = false, key, tokens } = operation
      return { id, tokens, is_unused: isUnused, ...(key !== undefined && keyFields(key)) }
    }
    case "HoldBack":
      return { ...keyFields(operation.key), millis: operation.millis }
    case "Told":
      return { id: operation.id, at: operation.at, ttl: operation.ttl }
  }
}

const toExchanged = (json: string | null): PermitStore.Exchanged =>
  json === null
    ? { standings: [], offers: [] }
    : JSON.parse(json, (name, value) => (name === "key" || name === "run" ? JSON.parse(value) : value))

interface UseRow {
  readonly key: string
  readonly scope: string
  readonly holders: SqlRows.Integer
  readonly waiters: SqlRows.Integer
  readonly held_back_for: SqlRows.Integer
}

const toKeyUse = (row: UseRow): PermitStore.KeyUse => ({
  key: JSON.parse(row.key),
  scope: JSON.parse(row.scope),
  holders: Number(row.holders),
  waiters: Number(row.waiters),
  heldBackFor: Number(row.held_back_for)
})

export const make = ({ call, prefix, query, version }: Database): PermitStore.PermitStore => {
  const uses = `SELECT key, scope, u.holders, u.waiters, greatest(0, ceil(held_until - ${now})) AS held_back_for FROM (
      SELECT key_hash, scope, sum(holds) AS holders, sum(1 - holds) AS waiters FROM (
        SELECT n.key_hash, scope, 1 AS holds FROM ${prefix}tickets, unnest(needs) n
        WHERE expires_at > ${now} AND state <> 'lapsed' AND ${inScopes}
        UNION ALL
        SELECT line, scope, 0 FROM ${prefix}tickets WHERE line IS NOT NULL AND ${inScopes}
      ) tickets GROUP BY key_hash, scope
    ) u JOIN ${prefix}limits USING (key_hash)`

  return {
    exchange: (operations) => {
      const json = JSON.stringify(operations.map((operation) => ({ ...fieldsOf(operation), tag: operation._tag })))
      return Effect.map(call<string>("exchange", [json]), toExchanged)
    },

    keys: Effect.fnUntraced(function* (scopes) {
      return (yield* version) < 2 ? [] : (yield* query<UseRow>(uses, scopeHashes(scopes))).map(toKeyUse)
    })
  }
}
