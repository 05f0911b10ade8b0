import type { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"

interface Call {
  /** The run that it locks. */
  readonly key: string
  readonly name: string
  readonly values: ReadonlyArray<unknown>
  readonly resume: (outcome: Effect.Effect<any, StoreError>) => void
}

/** Enough to spare most round trips, and few enough that the server works on one statement while the next is built. */
const mostCalls = 12

/**
 * Calls of the store's functions that come at the same moment share a statement, and so a transaction. A refusal is a
 * function's result, so it fails nobody else.
 */
export const sharedCalls = (query: SqlQueries.Query) => {
  const waiting: Array<Call> = []

  const send = (calls: ReadonlyArray<Call>): Effect.Effect<void> => {
    let count = 0
    const columns = calls.map(({ name, values }, at) => `${name}(${values.map(() => `$${++count}`).join()}) AS "${at}"`)
    return Effect.matchEffect(
      query<Record<number, unknown>>(
        `SELECT ${columns.join()}`,
        calls.flatMap(({ values }) => values)
      ),
      {
        onSuccess: ([row]) =>
          Effect.sync(() => calls.forEach(({ resume }, at) => resume(Effect.succeed(row?.[at] ?? null)))),
        onFailure: (error) =>
          // The fault may lie with one of them, so each gets a statement of its own.
          calls.length > 1 && !error.transient
            ? Effect.forEach(calls, (call) => send([call]), { concurrency: "unbounded", discard: true })
            : Effect.sync(() => calls.forEach(({ resume }) => resume(Effect.fail(error))))
      }
    )
  }

  const flush = () => {
    // Every statement takes its locks in the same order, so no two can deadlock.
    const calls = waiting.splice(0).toSorted((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
    for (const some of Arr.chunksOf(calls, mostCalls)) Effect.runFork(send(some))
  }

  return <A>(key: string, name: string, values: ReadonlyArray<unknown>) =>
    Effect.async<A | null, StoreError>((resume) => {
      if (waiting.push({ key, name, values, resume }) === 1) queueMicrotask(flush)
    })
}
