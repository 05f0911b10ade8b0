import {
  LeaseLost,
  RunExists,
  RunFinished,
  type RunKey,
  RunNotFinished,
  RunNotFound,
  type RunStatus,
  SwarmStore
} from "@effect-swarm/core"
import { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Database } from "./Database.ts"
import { sharedCalls } from "./SharedCalls.ts"
import { textArray } from "./TextArray.ts"

const segmentValues = (after: number, events: ReadonlyArray<SwarmStore.StoredEvent>) => {
  const segments = SqlRows.toSegments(after, events)
  return [
    `{${segments.map(({ first }) => first).join()}}`,
    `{${segments.map(({ last }) => last).join()}}`,
    textArray(segments.map(({ data }) => data)),
    textArray(segments.map(({ bodies }) => bodies))
  ]
}

/** The operations that add to a run or remove it. */
export const make = (
  { call, invoke, prefix, write }: Database,
  watchers: SwarmStore.Watchers
): Pick<SwarmStore.SwarmStore, "create" | "commit" | "send" | "prune" | "delete"> => {
  const shared = sharedCalls(invoke)
  const share = ({ runId, scope }: RunKey, name: string, values: ReadonlyArray<unknown>) =>
    shared<boolean>(JSON.stringify([scope, runId]), name, values)

  const removing = (condition: string) => [
    `gone AS (DELETE FROM ${prefix}runs WHERE ${condition} RETURNING id)`,
    `segments AS (DELETE FROM ${prefix}segments WHERE run = ANY (ARRAY(SELECT id FROM gone)))`
  ]

  return {
    create: Effect.fnUntraced(function* ({ events, head, lease, origin }) {
      const granted = SwarmStore.isFinished(head.status) ? null : lease
      const stored = yield* share(origin, "create", [
        ...SqlRows.originValues(origin),
        ...SqlRows.updateValues(head),
        ...segmentValues(0, events),
        granted?.token,
        granted?.ttl
      ])
      if (!stored) return yield* new RunExists(SqlRows.keyOf(origin))
    }),

    commit: (run, { after, consumed, events, head, progress, release, signature, token }) => {
      const values = [
        SqlRows.runHash(run),
        run.uid,
        token,
        after,
        ...SqlRows.updateValues(head),
        ...segmentValues(after, events),
        consumed,
        progress,
        release || SwarmStore.isFinished(head.status)
      ]
      const sent =
        signature === undefined
          ? share(run, "commit", values)
          : share(run, "commit_signature", [...values, signature, SqlRows.hash(signature)])
      return Effect.flatMap(sent, (stored): Effect.Effect<void, RunNotFound | LeaseLost> => {
        if (stored === null) return new RunNotFound(SqlRows.keyOf(run))
        return stored ? Effect.sync(() => watchers.notify(run.uid, "commit")) : new LeaseLost(SqlRows.keyOf(run))
      })
    },

    send: Effect.fnUntraced(function* (run, { data, id }) {
      const status = yield* call<RunStatus>("send", [SqlRows.runHash(run), run.uid, id, data])
      if (status === null) return yield* new RunNotFound(SqlRows.keyOf(run))
      if (SwarmStore.isFinished(status)) return yield* new RunFinished({ ...SqlRows.keyOf(run), status })
      watchers.notify(run.uid, "request")
    }),

    prune: (filter) => {
      const { text, values } = SqlQueries.prunable(prefix, filter)
      return write<{ readonly count: SqlRows.Integer }>(
        "SELECT count(*) FROM gone",
        values,
        removing(`id = ANY (ARRAY(${text} FOR UPDATE SKIP LOCKED))`)
      ).pipe(Effect.map(([row]) => Number(row?.count)))
    },

    delete: Effect.fnUntraced(function* (key) {
      const [row] = yield* write<{ readonly status: RunStatus; readonly removed: boolean }>(
        `SELECT status, EXISTS (SELECT FROM gone) AS removed FROM ${prefix}runs WHERE key_hash = $1`,
        [SqlRows.runHash(key)],
        removing("key_hash = $1 AND finished_at IS NOT NULL")
      )
      if (row && !SwarmStore.isFinished(row.status)) return yield* new RunNotFinished(SqlRows.keyOf(key))
      if (!row?.removed) return yield* new RunNotFound(SqlRows.keyOf(key))
    })
  }
}
