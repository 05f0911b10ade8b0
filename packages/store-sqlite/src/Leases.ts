import { LeaseHeld, LeaseLost, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Database, Session } from "./Database.ts"
import { find, findUnsettled, isDueSoon, notifying } from "./RunRows.ts"

interface DueRow {
  readonly id: SqlRows.Integer
  readonly ready_at: SqlRows.Integer
  readonly claims: SqlRows.Integer
}

const grant = (session: Session, id: SqlRows.Integer, { token, ttl }: SwarmStore.Lease) =>
  session
    .query<SqlRows.HeadRow>(
      `UPDATE effect_swarm_runs SET lease_token = $2, lease_expires_at = round($now + $3) WHERE id = $1
       RETURNING ${SqlRows.headColumns("$now")}`,
      [id, token, ttl]
    )
    .map(SqlRows.toHead)

/** A query for each signature reads the index in order, where one for all would sort every due run. */
const findDue = (session: Session, signatures: ReadonlyArray<string>, limit: number) =>
  [...new Set(signatures)]
    .flatMap((signature) =>
      session.query<DueRow>(
        `SELECT id, ready_at, claims FROM effect_swarm_runs INDEXED BY effect_swarm_runs_ready
         WHERE finished_at IS NULL AND signature_hash = $1 AND ready_at <= $now
           AND lease_expires_at <= $now AND claimable_at <= $now
         ORDER BY ready_at LIMIT $2`,
        [SqlRows.hash(signature), limit]
      )
    )
    .toSorted((a, b) => Number(a.ready_at) - Number(b.ready_at))
    .slice(0, limit)

export const make = (
  { write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "acquire" | "renew" | "release" | "claim"> => ({
  acquire: (run, lease) =>
    write((session) =>
      Either.flatMap(findUnsettled(session, run), (row) => {
        const expiresIn = Number(row.lease_expires_at) - session.now
        const [head] = expiresIn > 0 && row.lease_token !== lease.token ? [] : grant(session, row.id, lease)
        return head ? Either.right(head) : Either.left(new LeaseHeld({ ...SqlRows.keyOf(run), expiresIn }))
      })
    ),

  renew: (run, lease) =>
    write((session) =>
      Either.flatMap(find(session, run), (row) =>
        row.lease_token === lease.token
          ? Either.right(void grant(session, row.id, lease))
          : Either.left(new LeaseLost(SqlRows.keyOf(run)))
      )
    ),

  release: (run, token) =>
    write((session) => {
      const [row] = session.query<Pick<DueRow, "id">>(
        `UPDATE effect_swarm_runs SET lease_token = NULL, lease_expires_at = 0
         WHERE key_hash = $1 AND uid = $2 AND lease_token = $3 RETURNING id`,
        [SqlRows.runHash(run), run.uid, token]
      )
      return Either.right(row !== undefined && isDueSoon(session, row.id))
    }).pipe(Effect.map(notifying(watchers, run, "commit"))),

  claim: (signatures, lease, limit) =>
    write((session) =>
      Either.right(
        findDue(session, signatures, limit).flatMap(({ claims, id }) => {
          session.query(
            "UPDATE effect_swarm_runs SET claims = claims + 1, claimable_at = round($now + $2) WHERE id = $1",
            [id, SwarmStore.claimDelay(lease.ttl, Number(claims))]
          )
          return grant(session, id, lease)
        })
      )
    )
})
