// A run that will be due waits in the index `later`. Once that time has passed it is put in `line`, in the order of claims.
import { SwarmStore } from "@effect-swarm/core"
import { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Database, giveWay, type Session } from "./Database.ts"
import { grant } from "./Leases.ts"
import { hashesIn, hashList, inScopes, type RunRow, scopeList } from "./RunRows.ts"

type Found = Pick<RunRow, "id" | "claims"> & { readonly scope: string }

const inLine = "effect_swarm_runs INDEXED BY effect_swarm_runs_line WHERE due_at = passed_at AND due_at <= $now"

const newlyDue = `effect_swarm_runs INDEXED BY effect_swarm_runs_later
  WHERE due_at IS NOT NULL AND due_at IS NOT passed_at AND due_at <= $now`

/** The most runs that one transaction puts in line. Every other writer waits meanwhile. */
const mostLinedUp = 1000

/** Says whether that was all of them. */
const lineUp = ({ query }: Session) =>
  query(
    `UPDATE effect_swarm_runs SET passed_at = due_at WHERE id IN (SELECT id FROM ${newlyDue} LIMIT ${mostLinedUp})
     RETURNING id`
  ).length < mostLinedUp

/** One seek for each signature and kind, where a single condition would sort every due run. */
const firstPast = `SELECT r.id, r.claims, r.scope FROM (${hashesIn("$1")}) wanted CROSS JOIN json_each($2) kind
  CROSS JOIN effect_swarm_runs r ON r.id = (
    SELECT id FROM ${inLine} AND signature_hash = wanted.hash AND is_suspect = kind.value AND scope_hash > $3
    ORDER BY scope_hash, priority DESC, ready_at, id LIMIT 1)
  ORDER BY r.scope_hash, r.priority DESC, r.ready_at, r.id LIMIT 1`

const firstOf =
  ({ query }: Session, signatures: string): SwarmStore.Due<Found, unknown>["first"] =>
  (kinds, after) => {
    const past = after === undefined ? Buffer.alloc(0) : SqlRows.nameHash(after)
    const [row] = query<Found>(firstPast, [signatures, JSON.stringify(kinds), past])
    return row && { ...row, scope: JSON.parse(row.scope) }
  }

const take = (session: Session, { claims, id }: Found, lease: SwarmStore.Lease) => {
  // With no `passed_at` it leaves the line even if its lease has no length.
  session.query(
    "UPDATE effect_swarm_runs SET claims = claims + 1, claimable_at = round($now + $2), passed_at = NULL WHERE id = $1",
    [id, SwarmStore.claimDelay(lease.ttl, Number(claims))]
  )
  return grant(session, id, lease)
}

const columns = "scope, definition, has_requests, wake_at, lease_expires_at, claimable_at, created_at, updated_at"

/** Version 1 has no line, and notes no time of a request or of a creation by the store's clock. */
const dueIn = (version: number) =>
  version < 2
    ? `SELECT ${columns}, 0 AS awaits_turn, NULL AS admitted_at, NULL AS requested_at FROM effect_swarm_runs
       WHERE finished_at IS NULL AND max(ready_at, lease_expires_at, claimable_at) <= $now AND ${inScopes}`
    : [inLine, newlyDue]
        .map(
          (runs) =>
            `SELECT ${columns}, awaits_turn, admitted_at, requested_at FROM ${runs} AND ${inScopes} AND is_schedule = 0`
        )
        .join(" UNION ALL ")

const dueSince = `max(lease_expires_at, claimable_at, min(
  iif(has_requests = 1, coalesce(requested_at, updated_at), $now),
  iif(awaits_turn = 0 AND wake_at IS NOT NULL, max(wake_at, coalesce(admitted_at, created_at)), $now),
  $now))`

export const make = (
  { query, use, write }: Database,
  version: number
): Pick<SwarmStore.SwarmStore, "claim" | "dueRuns"> => ({
  claim: Effect.fnUntraced(function* (signatures, lease, limit, turn) {
    const wanted = hashList(signatures.map(SqlRows.hash))
    const hasWork = (session: Session) =>
      session.query(`SELECT 1 FROM ${newlyDue} LIMIT 1`).length > 0 ||
      SwarmStore.takeTurns({ first: firstOf(session, wanted), take: () => true }, Math.min(limit, 1), turn).length > 0
    if (version > 1 && !(yield* use(hasWork))) return []
    const claim = (session: Session) =>
      SwarmStore.takeTurns(
        { first: firstOf(session, wanted), take: (found) => take(session, found, lease) },
        limit,
        turn
      )
    while (true) {
      const heads = yield* write((session) => Either.right(lineUp(session) && claim(session)))
      if (heads) return heads.flat()
      yield* giveWay
    }
  }),

  dueRuns: (scopes) =>
    query<SqlQueries.DueRow>(
      `SELECT scope, definition, count(*) AS count, floor($now - min(${dueSince})) AS oldest_age
       FROM (${dueIn(version)}) GROUP BY scope, definition`,
      [scopeList(scopes)]
    ).pipe(Effect.map((rows) => rows.map(SqlQueries.toDueRuns)))
})
