import type { StoreError } from "@effect-swarm/core"
import { GroupCommit, type SqlQueries } from "@effect-swarm/store-sql"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"

interface Call extends GroupCommit.Call {
  /** The run that it locks. */
  readonly key: string
  readonly name: string
  readonly values: ReadonlyArray<unknown>
}

/** Enough to spare most round trips, and few enough that the server works on one statement while the next is built. */
const mostCalls = 12

/** Every statement takes its locks in the same order, so no two can deadlock. */
const byKey = (a: Call, b: Call) => (a.key < b.key ? -1 : Number(a.key > b.key))

/** Calls of the store's functions that come at the same moment share a statement. A refusal is a function's result. */
export const sharedCalls = (query: SqlQueries.Query) => {
  const queue = GroupCommit.make<Call>({
    transact: (calls) => {
      let count = 0
      const columns = calls.map(
        ({ name, values }, at) => `${name}(${values.map(() => `$${++count}`).join()}) AS "${at}"`
      )
      return query<Record<number, unknown>>(
        `SELECT ${columns.join()}`,
        calls.flatMap(({ values }) => values)
      ).pipe(Effect.map(([row]) => calls.map((_, at) => Effect.succeed(row?.[at] ?? null))))
    },
    schedule: (take, store) =>
      queueMicrotask(() => {
        for (const some of Arr.chunksOf(take().toSorted(byKey), mostCalls)) Effect.runFork(store(some))
      }),
    concurrency: "unbounded"
  })

  return <A>(key: string, name: string, values: ReadonlyArray<unknown>) =>
    Effect.async<A | null, StoreError>((resume) => queue({ key, name, values, resume }))
}
