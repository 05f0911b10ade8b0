import { SwarmStore } from "@effect-swarm/core"
import { SqlQueries, type SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Database, Session } from "./Database.ts"
import { inScopes, isDueSoon, type RunRow, scopeList } from "./RunRows.ts"

const queued = `effect_swarm_runs INDEXED BY effect_swarm_runs_queue
  WHERE queue_hash IS NOT NULL AND status IN ('running', 'suspended')`

const endWait = ({ query }: Session, id: SqlRows.Integer) =>
  query("UPDATE effect_swarm_runs SET awaits_turn = 0, admitted_at = floor($now) WHERE id = $1 AND awaits_turn = 1", [
    id
  ])

/** Admits the oldest runs for as long as there is room, and says whether that made one due. */
export const admit = (session: Session, queue: Uint8Array): boolean => {
  const oldest = () =>
    session.query<Record<"id" | "concurrency", SqlRows.Integer>>(
      `SELECT id, queue_concurrency AS concurrency FROM ${queued} AND queue_hash = $1 AND awaits_turn = 1 ORDER BY id LIMIT 1`,
      [queue]
    )[0]
  const [row] = session.query<{ readonly count: SqlRows.Integer }>(
    `SELECT count(*) AS count FROM ${queued} AND queue_hash = $1 AND awaits_turn = 0`,
    [queue]
  )
  let isDue = false
  for (let admitted = Number(row?.count), next; (next = oldest()) && admitted < Number(next.concurrency); admitted++) {
    endWait(session, next.id)
    isDue ||= isDueSoon(session, next.id)
  }
  return isDue
}

/** For a run that a commit has finished, as it was before. It gives what `admit` does. */
export const leave = (session: Session, { id, queue_hash, status }: RunRow): boolean => {
  if (queue_hash === null || SwarmStore.isFinished(status)) return false
  endWait(session, id)
  return admit(session, queue_hash)
}

export const uses =
  ({ query }: Database, version: number): SwarmStore.SwarmStore["queues"] =>
  (scopes) =>
    version < 2
      ? Effect.succeed([])
      : query<SqlQueries.QueueRow>(
          `SELECT queue_key, scope, sum(1 - awaits_turn) AS admitted, sum(awaits_turn) AS waiting
           FROM ${queued} AND ${inScopes} GROUP BY queue_hash, scope_hash`,
          [scopeList(scopes)]
        ).pipe(Effect.map((rows) => rows.map(SqlQueries.toQueueUse)))
