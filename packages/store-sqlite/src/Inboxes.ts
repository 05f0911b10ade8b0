import type { SwarmStore } from "@effect-swarm/core"
import type { SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Database, inSnapshot, type Session } from "./Database.ts"
import { find, type RunRow } from "./RunRows.ts"

type RequestRow = SwarmStore.StoredRequest & { readonly position: SqlRows.Integer }

/** A row at a time, since SQLite doesn't count a text's length as JavaScript does. */
const oldest = ({ query }: Session, run: RunRow, room: number) => {
  const following = (position: SqlRows.Integer) =>
    query<RequestRow>(
      "SELECT position, id, data FROM effect_swarm_requests WHERE run = $1 AND position > $2 ORDER BY position LIMIT 1",
      [run.id, position]
    )[0]
  const requests: Array<SwarmStore.StoredRequest> = []
  for (let row = following(0); row; row = following(row.position)) {
    requests.push({ id: row.id, data: row.data })
    if ((room -= row.data.length) < 0) break
  }
  return requests
}

export const make =
  ({ use }: Database): SwarmStore.SwarmStore["inbox"] =>
  (run, room = Infinity) =>
    Effect.flatten(
      use((session) =>
        Either.flatMap(find(session, run), ({ has_requests }) =>
          Number(has_requests) === 0
            ? Either.right([])
            : inSnapshot(session, () => Either.map(find(session, run), (row) => oldest(session, row, room)))
        )
      )
    )
