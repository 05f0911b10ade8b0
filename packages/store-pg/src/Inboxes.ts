import { RunNotFound, type RunRef, type SwarmStore } from "@effect-swarm/core"
import { GroupCommit, SqlRows } from "@effect-swarm/store-sql"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Database } from "./Database.ts"

interface Read extends GroupCommit.Call {
  readonly run: RunRef
}

interface Row {
  /** The read's place among those of the statement, from 1. */
  readonly place: SqlRows.Integer
  readonly id: string | null
  readonly data: string
}

const mostReads = 200

/** Every driver polls its inbox, and nearly always finds it empty. So the reads of one moment share a statement. */
export const make = ({ prefix, query }: Database): SwarmStore.SwarmStore["inbox"] => {
  // The sort keeps the subquery apart, so that each run is looked up in the index whatever the statistics say.
  const text = `SELECT asked.place, found.id, found.data
    FROM unnest(CAST($1 AS bytea[]), CAST($2 AS text[])) WITH ORDINALITY asked (key_hash, uid, place), LATERAL (
      SELECT q.id, q.data, q.position FROM ${prefix}runs r LEFT JOIN ${prefix}requests q ON q.run = r.id
      WHERE r.key_hash = asked.key_hash AND r.uid = asked.uid ORDER BY q.position
    ) found ORDER BY found.position`

  const queue = GroupCommit.make<Read>({
    transact: (reads) =>
      query<Row>(text, [reads.map(({ run }) => SqlRows.runHash(run)), reads.map(({ run }) => run.uid)]).pipe(
        Effect.map((rows) => {
          const byPlace = Arr.groupBy(rows, ({ place }) => `${place}`)
          return reads.map(({ run }, at) => {
            const requests = byPlace[at + 1]?.flatMap(({ data, id }) => (id === null ? [] : [{ id, data }]))
            return requests ? Effect.succeed(requests) : Effect.fail(new RunNotFound(SqlRows.keyOf(run)))
          })
        })
      ),
    schedule: (take, store) =>
      setImmediate(() => Arr.chunksOf(take(), mostReads).forEach((reads) => Effect.runFork(store(reads)))),
    concurrency: "unbounded"
  })

  return (run) => Effect.async((resume) => queue({ run, resume }))
}
