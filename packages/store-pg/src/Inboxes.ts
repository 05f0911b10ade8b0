import { RunNotFound, type RunRef, type SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Batches from "./Batches.ts"
import type { Database } from "./Database.ts"

interface Read {
  readonly run: RunRef
  readonly room: number
}

interface Row {
  /** The read's place among those of the statement, from 1. */
  readonly place: SqlRows.Integer
  readonly id: string | null
  readonly data: string
}

const mostReads = 200

/** Version 1 recorded no length. With this in its place a read may go too far, and `within` then cuts it. */
const leastLength = "octet_length(q.data) / 3"

const within = (requests: ReadonlyArray<SwarmStore.StoredRequest>, room: number) =>
  requests.slice(0, requests.findIndex(({ data }) => (room -= data.length) < 0) + 1 || requests.length)

/** Every driver polls its inbox, and nearly always finds it empty. So the reads of one moment share a statement. */
export const make = ({ doubt, prefix, query, version }: Database): SwarmStore.SwarmStore["inbox"] => {
  // The limits keep the subqueries apart, so that each row is looked up in an index whatever the statistics say. The
  // arrays' length is hidden, or the planner would expect so many rows that it compiled the statement.
  const select = (length: string) => `WITH RECURSIVE page (place, run, room, position, id, data) AS (
      SELECT asked.place, r.id, asked.room, CAST(0 AS bigint), CAST(NULL AS text) COLLATE "C", CAST(NULL AS text)
      FROM unnest((SELECT CAST($1 AS bytea[])), (SELECT CAST($2 AS text[])), (SELECT CAST($3 AS float8[])))
        WITH ORDINALITY asked (key_hash, uid, room, place),
        LATERAL (SELECT id FROM ${prefix}runs WHERE key_hash = asked.key_hash AND uid = asked.uid LIMIT 1) r
      UNION ALL
      SELECT place, page.run, room - ${length}, q.position, q.id, q.data FROM page, LATERAL (
        SELECT * FROM ${prefix}requests WHERE run = page.run AND position > page.position ORDER BY position LIMIT 1
      ) q WHERE room >= 0
    ) SELECT place, id, data FROM page ORDER BY position`

  const send = (reads: ReadonlyArray<Read>) =>
    Effect.flatMap(version, (found) =>
      query<Row>(select(found > 1 ? `coalesce(q.length, ${leastLength})` : leastLength), [
        reads.map(({ run }) => SqlRows.runHash(run)),
        reads.map(({ run }) => run.uid),
        reads.map(({ room }) => room)
      ])
    )

  const share = Batches.make<Read>({
    transact: (reads) =>
      send(reads).pipe(
        Effect.map((rows) => {
          const byPlace = Arr.groupBy(rows, ({ place }) => `${place}`)
          return reads.map(({ room, run }, at) => {
            const requests = byPlace[at + 1]?.flatMap(({ data, id }) => (id === null ? [] : [{ id, data }]))
            return requests ? Effect.succeed(within(requests, room)) : Effect.fail(new RunNotFound(SqlRows.keyOf(run)))
          })
        })
      ),
    defer: (read) => setImmediate(read),
    divide: (reads) => Arr.chunksOf(reads, mostReads),
    doubt
  })

  return (run, room = Infinity) => share({ run, room: Math.max(room, 0) })
}
