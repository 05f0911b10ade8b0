import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { StoreError } from "../domain/RunErrors.ts"
import { millis } from "../domain/Time.ts"
import type { TimingOptions } from "../definition/Options.ts"

/** In milliseconds. */
export interface Timing {
  readonly leaseTtl: number
  readonly pollInterval: number
  readonly drainGrace: number
  readonly abortGrace: number
}

export const timingOf = (options: TimingOptions): Timing => ({
  leaseTtl: millis(options.leaseTtl ?? 10_000),
  pollInterval: millis(options.pollInterval ?? 500),
  drainGrace: millis(options.drainGrace ?? 5000),
  abortGrace: millis(options.abortGrace ?? 2000)
})

export const isTransient = (error: unknown): boolean => error instanceof StoreError && error.transient

const backoff = Schedule.union(Schedule.exponential(20), Schedule.spaced(500))

/** Repeats a call that met an outage, for as long as a lease lasts. Every store call is safe to repeat. */
export const rideOut = <A, E>(timing: Timing, call: Effect.Effect<A, E>, error: E): Effect.Effect<A, E> =>
  isTransient(error)
    ? Effect.retry(call, Schedule.whileInput(Schedule.upTo(backoff, timing.leaseTtl), isTransient))
    : Effect.fail(error)

export const persist = <A, E>(timing: Timing, call: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.catchAll(call, (error) => rideOut(timing, call, error))

/** Lets timers and I/O run. A synchronous store never would, and heartbeats and signals would starve. */
export const breathe: Effect.Effect<void> = Effect.sleep(0)
