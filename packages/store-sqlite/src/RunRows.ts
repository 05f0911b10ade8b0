import { RunFinished, type RunKey, RunNotFound, type RunRef, type RunStatus, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Either from "effect/Either"
import type { Session } from "./Database.ts"

/** What a write decides on. */
export interface RunRow {
  readonly id: SqlRows.Integer
  readonly uid: string
  readonly sequence: SqlRows.Integer
  readonly status: RunStatus
  readonly finished_at: SqlRows.Integer | null
  readonly wake_at: SqlRows.Integer | null
  readonly attention: SqlRows.Integer
  readonly approvals: SqlRows.Integer | null
  readonly claims: SqlRows.Integer
  readonly queue_hash: Uint8Array | null
  readonly has_requests: SqlRows.Integer
  readonly lease_token: string | null
  readonly lease_expires_at: SqlRows.Integer
}

/** Selects each of the hashes in a parameter that `hashList` filled. */
export const hashesIn = (parameter: string): string => `SELECT unhex(value) AS hash FROM json_each(${parameter})`

export const hashList = (hashes: ReadonlyArray<Uint8Array>): string =>
  JSON.stringify(hashes.map((hash) => Buffer.from(hash).toString("hex")))

/** A condition on runs, for a statement whose `$1` is a `scopeList`. */
export const inScopes = `($1 IS NULL OR scope_hash IN (${hashesIn("$1")}))`

export const scopeList = (scopes?: ReadonlyArray<string>): string | null =>
  scopes ? hashList(scopes.map(SqlRows.nameHash)) : null

export const lookUp = (session: Session, key: RunKey): RunRow | undefined =>
  session.query<RunRow>(
    `SELECT id, uid, sequence, status, finished_at, wake_at, attention, approvals, claims, queue_hash, has_requests,
       lease_token, lease_expires_at
     FROM effect_swarm_runs WHERE key_hash = $1`,
    [SqlRows.runHash(key)]
  )[0]

export const find = (session: Session, run: RunRef): Either.Either<RunRow, RunNotFound> => {
  const row = lookUp(session, run)
  return row?.uid === run.uid ? Either.right(row) : Either.left(new RunNotFound(SqlRows.keyOf(run)))
}

const unlessFinished = (run: RunRef, row: RunRow) =>
  SwarmStore.isFinished(row.status)
    ? Either.left(new RunFinished({ ...SqlRows.keyOf(run), status: row.status }))
    : Either.right(row)

export const findUnfinished = (session: Session, run: RunRef): Either.Either<RunRow, RunNotFound | RunFinished> =>
  Either.flatMap(find(session, run), (row) => unlessFinished(run, row))

export const findUnsettled: typeof findUnfinished = (session, run) =>
  Either.flatMap(find(session, run), (row) => (row.finished_at === null ? Either.right(row) : unlessFinished(run, row)))

/** Whether the run has no live lease, and is due or about to be. */
export const isDueSoon = ({ query }: Session, id: unknown): boolean =>
  query(
    `SELECT 1 FROM effect_swarm_runs
     WHERE id = $1 AND lease_expires_at <= $now AND ready_at <= $now + ${SwarmStore.dueMargin}
       AND (has_requests = 1 OR awaits_turn = 0)`,
    [id]
  ).length > 0

/** Tells the watchers of a change that is stored, given whether it left the run due. */
export const notifying =
  (watchers: SwarmStore.Watchers, run: RunRef, change: SwarmStore.Change) =>
  (isDue: boolean): void => {
    watchers.notify(run.uid, change)
    if (isDue) watchers.notifyDue()
  }
