import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Timing } from "../definition/Timing.ts"
import { StoreError } from "../domain/RunErrors.ts"
import { is } from "../values/Thrown.ts"

export const isTransient = (error: unknown): error is StoreError => is(error, StoreError) && error.transient

const backoff = Schedule.union(Schedule.exponential(20), Schedule.spaced(500))

/** Repeats a call that met an outage, for as long as a lease lasts. Every store call is safe to repeat. */
export const rideOut = <A, E>(call: () => Effect.Effect<A, E>): Effect.Effect<A, E> => {
  const once = Effect.suspend(call)
  return Effect.catchAll(once, (error) =>
    isTransient(error)
      ? Effect.flatMap(Timing, ({ leaseTtl }) =>
          Effect.retry(once, Schedule.whileInput(Schedule.upTo(backoff, leaseTtl), isTransient))
        )
      : Effect.fail(error)
  )
}

/** Makes a call that never answers an outage like any other. */
export const bounded = <A, E>(call: Effect.Effect<A, E>, limit: number): Effect.Effect<A, E | StoreError> =>
  Effect.timeoutFail(Effect.disconnect(Effect.interruptible(call)), {
    duration: limit,
    onTimeout: () =>
      new StoreError({ message: `The store did not answer within ${Math.round(limit)} ms.`, transient: true })
  })
