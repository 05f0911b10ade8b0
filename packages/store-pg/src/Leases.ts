import { LeaseHeld, LeaseLost, RunFinished, RunNotFound, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { type Database, millis } from "./Database.ts"
import { dueNotice } from "./Notices.ts"

const now = millis("clock_timestamp")

// Unlike the running clock, this one can bound an index scan.
const start = millis("statement_timestamp")

const isDueSoon = `ready_at <= ${start} + ${SwarmStore.dueMargin}`

export const make = (
  { name, prefix, write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "acquire" | "renew" | "release" | "claim"> => ({
  acquire: Effect.fnUntraced(function* (run, { token, ttl }) {
    const [row] = yield* write<SqlRows.HeadRow>(
      `SELECT ${SqlRows.headColumns(now)} FROM ${prefix}acquire($1, $2, $3, $4)`,
      [SqlRows.runHash(run), run.uid, token, ttl]
    )
    const key = SqlRows.keyOf(run)
    if (!row) return yield* new RunNotFound(key)
    if (SwarmStore.isFinished(row.status) && row.wake_at === null)
      return yield* new RunFinished({ ...key, status: row.status })
    if (row.lease_token !== token)
      return yield* new LeaseHeld({ ...key, expiresIn: Math.max(1, Number(row.expires_in)) })
    return SqlRows.toHead(row)
  }),

  renew: Effect.fnUntraced(function* (run, { token, ttl }) {
    const [row] = yield* write<{ readonly held: boolean }>(
      `SELECT EXISTS (SELECT FROM renewed) AS held FROM ${prefix}runs WHERE key_hash = $1 AND uid = $2`,
      [SqlRows.runHash(run), run.uid, token, ttl],
      [
        `renewed AS (
           UPDATE ${prefix}runs SET lease_expires_at = ${now} + CAST($4 AS float8)
           WHERE key_hash = $1 AND uid = $2 AND lease_token = $3 RETURNING id
         )`
      ]
    )
    if (!row) return yield* new RunNotFound(SqlRows.keyOf(run))
    if (!row.held) return yield* new LeaseLost(SqlRows.keyOf(run))
  }),

  release: (run, token) =>
    write<{ readonly due: boolean | null }>(
      `UPDATE ${prefix}runs SET lease_token = NULL, lease_expires_at = 0
       WHERE key_hash = $1 AND uid = $2 AND lease_token = $3
       RETURNING ${isDueSoon} AS due, CASE WHEN ${isDueSoon} THEN pg_notify('effect_swarm', $4) END AS due_notice,
         CASE WHEN watched THEN pg_notify('effect_swarm', 'commit:' || uid) END AS commit_notice`,
      [SqlRows.runHash(run), run.uid, token, dueNotice(name)]
    ).pipe(
      Effect.map(([row]) => {
        watchers.notify(run.uid, "commit")
        if (row?.due) watchers.notifyDue()
      })
    ),

  // A scan for each signature reads the index in order, where one for all would sort every due run.
  claim: (signatures, { token, ttl }, limit) =>
    write<SqlRows.HeadRow>(
      `SELECT ${SqlRows.headColumns(now)} FROM claimed ORDER BY ready_at`,
      [[...new Set(signatures)].map(SqlRows.hash), token, ttl, limit, SwarmStore.claimDelay(Infinity, 0)],
      [
        `claimed AS (
           UPDATE ${prefix}runs SET lease_token = $2, lease_expires_at = ${now} + CAST($3 AS float8), claims = claims + 1,
             claimable_at = ${now} + least($3 * 2 ^ least(claims, 30), $5)
           WHERE id = ANY (ARRAY(
             SELECT due.id FROM unnest(CAST($1 AS bytea[])) wanted, LATERAL (
               SELECT id, ready_at FROM ${prefix}runs
               WHERE finished_at IS NULL AND signature_hash = wanted AND ready_at <= ${start}
                 AND lease_expires_at <= ${start} AND claimable_at <= ${start}
               ORDER BY ready_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
             ) due ORDER BY due.ready_at LIMIT $4
           )) RETURNING *
         )`
      ]
    ).pipe(Effect.map((rows) => rows.map(SqlRows.toHead)))
})
