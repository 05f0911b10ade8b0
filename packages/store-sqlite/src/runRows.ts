import { RunFinished, type RunKey, RunNotFound, type RunRef, type RunStatus, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Session } from "./Database.ts"

/** What a write decides on. */
export interface RunRow {
  readonly id: SqlRows.Integer
  readonly uid: string
  readonly sequence: SqlRows.Integer
  readonly status: RunStatus
  readonly wake_at: SqlRows.Integer | null
  readonly attention: SqlRows.Integer
  readonly lease_token: string | null
  readonly lease_expires_at: SqlRows.Integer
}

export const lookUp = (session: Session, key: RunKey) =>
  Effect.map(
    session.query<RunRow>(
      `SELECT id, uid, sequence, status, wake_at, attention, lease_token, lease_expires_at
       FROM effect_swarm_runs WHERE key_hash = $1`,
      [SqlRows.runHash(key)]
    ),
    (rows) => rows[0]
  )

export const find = (session: Session, run: RunRef) =>
  Effect.flatMap(lookUp(session, run), (row) =>
    row?.uid === run.uid ? Effect.succeed(row) : new RunNotFound(SqlRows.keyOf(run))
  )

export const findUnfinished = (session: Session, run: RunRef) =>
  Effect.tap(find(session, run), ({ status }) =>
    SwarmStore.isFinished(status) ? Effect.fail(new RunFinished({ ...SqlRows.keyOf(run), status })) : Effect.void
  )
