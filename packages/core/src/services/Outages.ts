// Every store call has a bound that fits the lease, and most are repeated for as long as one lasts.
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Timing } from "../definition/Timing.ts"
import { StoreError } from "../domain/RunErrors.ts"
import { is } from "../values/Thrown.ts"
import { bounded } from "./Timeouts.ts"

export const isTransient = (error: unknown): error is StoreError => is(error, StoreError) && error.transient

/** How long a small call may take at first. Renewals come at each third of a lease, so two more tries fit in after one. */
export const patienceOf = (leaseTtl: number): number => Math.max(leaseTtl / 6, Math.min(leaseTtl, 500))

/** The size of a read is not known beforehand, so a short lease does not shorten its time. */
const readPatience = (leaseTtl: number) => Math.max(patienceOf(leaseTtl), 1000)

/** The slowest that a store is expected to take in a large write. */
const bytesPerMilli = 1000

export const writePatience =
  (size: number) =>
  (leaseTtl: number): number =>
    patienceOf(leaseTtl) + size / bytesPerMilli

const backoff = Schedule.union(Schedule.exponential(20), Schedule.spaced(500))

/** Repeats a call that meets an outage. A store may only be slow, so each try has twice as long. Every store call is safe to repeat. */
export const rideOut = <A, E>(
  call: () => Effect.Effect<A, E>,
  limitOf: (leaseTtl: number) => number = readPatience
): Effect.Effect<A, E | StoreError> =>
  Effect.catchIf(bounded(call, limitOf), isTransient, () =>
    Effect.flatMap(Timing, ({ leaseTtl }) => {
      let limit = limitOf(leaseTtl)
      const most = Math.max(leaseTtl, 4 * limit)
      const again = bounded(call, () => (limit = Math.min(2 * limit, most)))
      return Effect.retry(again, Schedule.whileInput(Schedule.upTo(backoff, leaseTtl), isTransient))
    })
  )

/** For a call that holds no lease, may have much to remove, and would give another answer if it were repeated. */
export const removal = <A, E>(call: () => Effect.Effect<A, E>): Effect.Effect<A, E | StoreError> =>
  bounded(call, (leaseTtl) => Math.max(30 * leaseTtl, 300_000))
