import { RunNotFinished, RunNotFound, StoreError, type SwarmStore } from "@effect-swarm/core"
import { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Database, reuseLog, type Session } from "./Database.ts"
import { erase, owe } from "./Erasure.ts"
import { lacksRoom } from "./Faults.ts"
import { withdrawTickets } from "./Permits.ts"
import { lookUp, type RunRow } from "./RunRows.ts"

type Id = Pick<RunRow, "id">

const remove = (session: Session, rows: ReadonlyArray<Id>) => {
  if (rows.length === 0) return 0
  const ids = `[${rows.map((row) => row.id).join()}]`
  withdrawTickets(session, ids)
  for (const table of ["segments", "checkpoints", "labels"])
    session.query(`DELETE FROM effect_swarm_${table} WHERE run IN (SELECT value FROM json_each($1))`, [ids])
  session.query("DELETE FROM effect_swarm_runs WHERE id IN (SELECT value FROM json_each($1))", [ids])
  owe(session)
  return rows.length
}

/** Says how far a call got before the disk was full. Repeating it would not give the same answer. */
const cutShort = (removed: number) => (error: StoreError) =>
  new StoreError({
    message:
      `${error.message} Then prune again. This call removed ${removed} ${removed === 1 ? "run" : "runs"}. ` +
      "The store can use the space of removed runs, but copies of their text may be left in its files.",
    transient: false
  })

const eraseAfter = (database: Database, removed: number) =>
  Effect.catchIf(erase(database), lacksRoom, cutShort(removed))

/** After this many runs in a row that are too large for the room that is left, the others are not tried. */
const mostMisses = 20

/** The log must hold all that a transaction removes. So on a full disk it takes as many runs at a time as fit. */
const prune = Effect.fnUntraced(function* (database: Database, query: SwarmStore.PruneQuery) {
  let [removed, skipped, misses, size] = [0, 0, 0, query.limit]
  let fault: StoreError | undefined
  do {
    const limit = Math.min(size, query.limit - removed)
    const { text, values } = SqlQueries.prunable("effect_swarm_", { ...query, limit })
    const select = ({ query: run }: Session) => run<Id>(`${text} OFFSET $${values.length + 1}`, [...values, skipped])
    const count = yield* database
      .write((session) => Either.right(remove(session, select(session))))
      .pipe(Effect.catchIf(lacksRoom, Effect.succeed))
    if (typeof count === "number") {
      ;[removed, misses, size] = [removed + count, 0, 2 * limit]
      if (count < limit) break
    } else if (limit > 1) size = Math.ceil(limit / 2)
    else [fault, skipped, misses] = [count, skipped + 1, misses + 1]
  } while (removed < query.limit && misses < mostMisses)
  if (fault) return yield* removed > 0 ? cutShort(removed)(fault) : fault
  return yield* Effect.as(eraseAfter(database, removed), removed)
})

export const make = (database: Database): Pick<SwarmStore.SwarmStore, "prune" | "delete"> => {
  // A try that fails leaves the log as long as the disk allows, and the file could then not grow to take it in.
  const makeRoom = database.alone(reuseLog)
  return {
    prune: (query) => Effect.zipRight(makeRoom, prune(database, query)),

    delete: (key) => {
      const removal = database.write((session): Either.Either<number, RunNotFound | RunNotFinished> => {
        const row = lookUp(session, key)
        if (!row) return Either.left(new RunNotFound(SqlRows.keyOf(key)))
        if (row.finished_at === null) return Either.left(new RunNotFinished(SqlRows.keyOf(key)))
        return Either.right(remove(session, [row]))
      })
      return Effect.flatMap(Effect.zipRight(makeRoom, removal), (removed) => eraseAfter(database, removed))
    }
  }
}
