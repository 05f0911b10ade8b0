import { LeaseHeld, LeaseLost, SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Database, Session } from "./Database.ts"
import { find, findUnfinished } from "./runRows.ts"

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
    .pipe(
      Effect.flatMap(([row]) => Effect.orDie(Effect.fromNullable(row))),
      Effect.map(SqlRows.toHead)
    )

/** A query for each signature reads the index in order, where one for all would sort every due run. */
const findDue = (session: Session, signatures: ReadonlyArray<string>, limit: number) =>
  Effect.forEach(new Set(signatures), (signature) =>
    session.query<DueRow>(
      `SELECT id, ready_at, claims FROM effect_swarm_runs INDEXED BY effect_swarm_runs_ready
       WHERE finished_at IS NULL AND signature_hash = $1 AND ready_at <= $now
         AND lease_expires_at <= $now AND claimable_at <= $now
       ORDER BY ready_at LIMIT $2`,
      [SqlRows.hash(signature), limit]
    )
  ).pipe(
    Effect.map((rows) =>
      rows
        .flat()
        .toSorted((a, b) => Number(a.ready_at) - Number(b.ready_at))
        .slice(0, limit)
    )
  )

export const make = (
  { query, write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "acquire" | "renew" | "release" | "claim"> => ({
  acquire: (run, lease) =>
    write((session) =>
      Effect.gen(function* () {
        const row = yield* findUnfinished(session, run)
        const expiresIn = Number(row.lease_expires_at) - session.now
        if (expiresIn > 0 && row.lease_token !== lease.token) {
          return yield* new LeaseHeld({ ...SqlRows.keyOf(run), expiresIn })
        }
        return yield* grant(session, row.id, lease)
      })
    ),

  renew: (run, lease) =>
    write((session) =>
      Effect.gen(function* () {
        const row = yield* find(session, run)
        if (row.lease_token !== lease.token) return yield* new LeaseLost(SqlRows.keyOf(run))
        yield* grant(session, row.id, lease)
      })
    ),

  release: (run, token) =>
    query(
      `UPDATE effect_swarm_runs SET lease_token = NULL, lease_expires_at = 0
       WHERE key_hash = $1 AND uid = $2 AND lease_token = $3`,
      [SqlRows.runHash(run), run.uid, token]
    ).pipe(Effect.map(() => watchers.notify(run.uid, "commit"))),

  claim: (signatures, lease, limit) =>
    write((session) =>
      Effect.flatMap(
        findDue(session, signatures, limit),
        Effect.forEach(({ claims, id }) =>
          session
            .query("UPDATE effect_swarm_runs SET claims = claims + 1, claimable_at = round($now + $2) WHERE id = $1", [
              id,
              SwarmStore.claimDelay(lease.ttl, Number(claims))
            ])
            .pipe(Effect.zipRight(grant(session, id, lease)))
        )
      )
    )
})
