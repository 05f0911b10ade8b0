import * as Effect from "effect/Effect"
import { Timing } from "../definition/Timing.ts"
import { isFinished, type RunRef } from "../domain/Run.ts"
import { Owner } from "../scheduler/Owner.ts"
import type { Handle } from "./RunsTypes.ts"
import { services } from "./Services.ts"
import { driverOf, endOf, until } from "./Waiting.ts"

export const whenAborted = (signal: AbortSignal) =>
  Effect.async<void>((resume) => {
    const abort = () => resume(Effect.void)
    if (signal.aborted) return abort()
    signal.addEventListener("abort", abort)
    return Effect.sync(() => signal.removeEventListener("abort", abort))
  })

/** A wait that keeps no process alive. */
const idle = (millis: number) =>
  Effect.async<void>((resume) => {
    const timer = setTimeout(() => resume(Effect.void), millis).unref()
    return Effect.sync(() => clearTimeout(timer))
  })

/** A run may be suspended for days, so this goes by the store's notices, and polls only rarely. */
const whenFinished = Effect.fnUntraced(function* (run: RunRef) {
  const timing = yield* Timing
  const finished = until(run, (head) =>
    isFinished(head.status)
      ? Effect.succeed(true)
      : Effect.as(Effect.exit(Effect.flatMap(driverOf(run), endOf)), undefined)
  ).pipe(
    Effect.catchTag("RunNotFound", () => Effect.succeed(true)),
    Effect.provideService(Timing, { ...timing, pollInterval: Infinity })
  )
  while (!(yield* Effect.race(finished, Effect.as(idle(20 * timing.pollInterval), false)))) continue
})

/** Cancels the run if the signal aborts before it has finished. */
export const cancelOn = Effect.fnUntraced(function* (signal: AbortSignal, handle: Handle<unknown>) {
  const watch = Effect.raceFirst(
    Effect.as(whenAborted(signal), handle.cancel()),
    Effect.as(whenFinished(handle), Effect.void)
  )
  ;(yield* Owner).fork(Effect.ignore(Effect.provide(Effect.flatten(watch), yield* services)))
})
