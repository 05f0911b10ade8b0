import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Timing } from "../definition/Timing.ts"
import { StoreError } from "../domain/RunErrors.ts"
import { is } from "../values/Thrown.ts"

export const isTransient = (error: unknown): error is StoreError => is(error, StoreError) && error.transient

const backoff = Schedule.union(Schedule.exponential(20), Schedule.spaced(500))

/** Repeats a call that has met an outage, for as long as a lease lasts. Every store call is safe to repeat. */
export const repeat = <A, E>(call: Effect.Effect<A, E>, error: E): Effect.Effect<A, E> =>
  isTransient(error)
    ? Effect.flatMap(Timing, ({ leaseTtl }) =>
        Effect.retry(call, Schedule.whileInput(Schedule.upTo(backoff, leaseTtl), isTransient))
      )
    : Effect.fail(error)

export const rideOut = <A, E>(call: () => Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.catchAll(Effect.suspend(call), (error) => repeat(Effect.suspend(call), error))
