import type { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"

/** What a caller gets: its result, its refusal or the store's fault. */
export type CallResult = Effect.Effect<any, any>

export interface Call {
  readonly resume: (result: CallResult) => void
}

export interface Options<C> {
  /** Runs the calls in one transaction, and gives their results in order. A refusal is a result, and fails nobody else. */
  readonly transact: (calls: ReadonlyArray<C>) => Effect.Effect<ReadonlyArray<CallResult>, StoreError>
  /** Called as the first call starts to wait. It must soon `take` the waiting calls and `store` them, in a fiber of no caller's. */
  readonly schedule: (take: () => Array<C>, store: (calls: ReadonlyArray<C>) => Effect.Effect<void>) => void
  /** Whether a transient fault may lie with one of the calls, as any other may. */
  readonly isOfOne?: (error: StoreError) => boolean
  /** How many transactions the database can have open. */
  readonly concurrency: 1 | "unbounded"
}

/** Gives the function that queues a call. Calls that come at the same moment share a transaction, and so one sync of the disk. */
export const make = <C extends Call>(options: Options<C>): ((call: C) => void) => {
  const { concurrency, isOfOne, schedule, transact } = options
  const waiting: Array<C> = []
  const take = () => waiting.splice(0)

  const store = (calls: ReadonlyArray<C>): Effect.Effect<void> =>
    Effect.matchEffect(transact(calls), {
      onSuccess: (results) => Effect.sync(() => results.forEach((result, at) => calls[at]?.resume(result))),
      onFailure: (error) =>
        // The fault may lie with one of them, so each gets a transaction of its own.
        calls.length > 1 && (!error.transient || isOfOne?.(error))
          ? Effect.forEach(calls, (call) => store([call]), { concurrency, discard: true })
          : Effect.sync(() => calls.forEach(({ resume }) => resume(Effect.fail(error))))
    })

  return (call) => {
    if (waiting.push(call) === 1) schedule(take, store)
  }
}
