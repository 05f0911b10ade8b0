import type { SwarmStore } from "@effect-swarm/core"
import { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { type Database, millis } from "./Database.ts"
import { isFree } from "./migrations/Due.ts"
import { isQueued } from "./migrations/Queues.ts"

const now = millis("statement_timestamp")

/** SQL for a row's being in the scopes `$1`, whose value `scopeHashes` gives. */
export const inScopes = "(CAST($1 AS bytea[]) IS NULL OR scope_hash = ANY ($1))"

export const scopeHashes = (scopes: ReadonlyArray<string> | undefined): ReadonlyArray<unknown> => [
  scopes?.map(SqlRows.nameHash)
]

/** Version 2's columns, as they would be in a store of version 1. */
const defaults = `(
  SELECT 0 AS is_schedule, CAST(NULL AS bigint) AS requested_at, CAST(NULL AS bigint) AS admitted_at
) defaults`

/** Version 1 records neither `requested_at` nor `admitted_at`. */
const dueSince = (isAdmitted: string) => `greatest(lease_expires_at, claimable_at, least(
  CASE WHEN has_requests = 1 THEN coalesce(requested_at, updated_at) END,
  CASE WHEN ${isAdmitted} AND wake_at IS NOT NULL THEN greatest(wake_at, coalesce(admitted_at, created_at)) END
))`

export const make = ({ prefix, query, version }: Database): Pick<SwarmStore.SwarmStore, "dueRuns" | "queues"> => {
  // A run that the next claim will admit counts as admitted. Else a fleet with no worker would never learn of it.
  const isAdmitted = `(awaits_turn = 0 OR id IN (
    SELECT ${prefix}next_in_queue(queue_hash) FROM (SELECT DISTINCT queue_hash FROM ${prefix}queue_changes) changed
  ))`

  const due = (from: string, admitted: string) =>
    `SELECT scope, definition, count(*), greatest(0, ${now} - min(${dueSince(admitted)})) AS oldest_age FROM ${from}
     WHERE finished_at IS NULL AND ready_at <= (SELECT ${now}) AND ${isFree(`(SELECT ${now})`)} AND is_schedule = 0
       AND (has_requests = 1 OR ${admitted}) AND ${inScopes}
     GROUP BY scope, definition`

  const queues = `SELECT queue_key, scope, count(*) FILTER (WHERE ${isAdmitted}) AS admitted,
      count(*) FILTER (WHERE NOT ${isAdmitted}) AS waiting
    FROM ${prefix}runs WHERE ${isQueued} AND ${inScopes} GROUP BY queue_key, scope`

  return {
    dueRuns: Effect.fnUntraced(function* (scopes) {
      const text = (yield* version) > 1 ? due(`${prefix}runs`, isAdmitted) : due(`${prefix}runs, ${defaults}`, "true")
      return (yield* query<SqlQueries.DueRow>(text, scopeHashes(scopes))).map(SqlQueries.toDueRuns)
    }),

    queues: Effect.fnUntraced(function* (scopes) {
      if ((yield* version) < 2) return []
      return (yield* query<SqlQueries.QueueRow>(queues, scopeHashes(scopes))).map(SqlQueries.toQueueUse)
    })
  }
}
