import { LeaseHeld, LeaseLost, RunFinished, RunNotFound, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { type Database, millis } from "./Database.ts"
import * as Due from "./migrations/Due.ts"
import { dueNotice } from "./Notices.ts"

const now = millis("clock_timestamp")

// Unlike the running clock, this one is the same wherever a statement names it.
const start = millis("statement_timestamp")

const isDueSoon = Due.isDueSoon(start)

const lineOnceReleased = Due.lineIf(`ready_at <= ${start} AND ${Due.isAdmitted} AND claimable_at <= ${start}`)

export const make = (
  { name, prefix, write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "acquire" | "renew" | "release" | "claim"> => ({
  acquire: Effect.fnUntraced(function* (run, { token, ttl }) {
    const [row] = yield* write<SqlRows.HeadRow>(
      `SELECT ${SqlRows.headColumns(now)} FROM ${prefix}acquire_v2($1, $2, $3, $4)`,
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
           UPDATE ${prefix}runs SET lease_expires_at = ${now} + CAST($4 AS float8),
             look_at = least(look_at, ${now} + CAST($4 AS float8))
           WHERE key_hash = $1 AND uid = $2 AND lease_token = $3 RETURNING id
         )`
      ]
    )
    if (!row) return yield* new RunNotFound(SqlRows.keyOf(run))
    if (!row.held) return yield* new LeaseLost(SqlRows.keyOf(run))
  }),

  release: (run, token) =>
    write<{ readonly due: boolean | null }>(
      `UPDATE ${prefix}runs SET lease_token = NULL, lease_expires_at = 0, line = ${lineOnceReleased}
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

  claim: (signatures, { token, ttl }, limit, { after, perScope = Infinity, placed = [], suspects } = {}) => {
    const counts = new Map(placed)
    const values = [
      [...new Set(signatures)].map(SqlRows.hash),
      token,
      ttl,
      limit,
      after === undefined ? Buffer.alloc(0) : SqlRows.nameHash(after),
      perScope,
      [...counts.keys()].map(SqlRows.nameHash),
      [...counts.values()],
      suspects
    ]
    return write<SqlRows.HeadRow>(
      `SELECT ${SqlRows.headColumns(now)} FROM ${prefix}claim(${SqlRows.parameters(values)})`,
      values
    ).pipe(Effect.map((rows) => rows.map(SqlRows.toHead)))
  }
})
