import { LeaseHeld, LeaseLost, type SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Database, Session } from "./Database.ts"
import { find, findUnsettled, isDueSoon, notifying, type RunRow } from "./RunRows.ts"

export const grant = (
  session: Session,
  id: SqlRows.Integer,
  { token, ttl }: SwarmStore.Lease
): ReadonlyArray<SwarmStore.RunHead> =>
  session
    .query<SqlRows.HeadRow>(
      `UPDATE effect_swarm_runs SET lease_token = $2, lease_expires_at = round($now + $3) WHERE id = $1
       RETURNING ${SqlRows.headColumns("$now")}`,
      [id, token, ttl]
    )
    .map(SqlRows.toHead)

export const make = (
  { write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "acquire" | "renew" | "release"> => ({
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
      const [row] = session.query<Pick<RunRow, "id">>(
        `UPDATE effect_swarm_runs SET lease_token = NULL, lease_expires_at = 0
         WHERE key_hash = $1 AND uid = $2 AND lease_token = $3 RETURNING id`,
        [SqlRows.runHash(run), run.uid, token]
      )
      return Either.right(row !== undefined && isDueSoon(session, row.id))
    }).pipe(Effect.map(notifying(watchers, run, "commit")))
})
