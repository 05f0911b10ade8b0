import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"

/** The server gave no answer in time. */
export class Silence extends Error {}

/** Like `within`, for an effect. */
export const bounded = <A, E, R>(timeout: number, effect: Effect.Effect<A, E, R>): Effect.Effect<A, unknown, R> =>
  Effect.raceFirst(
    Effect.interruptible(effect),
    Effect.interruptible(within(timeout, () => new Promise<never>(constVoid)))
  )

/**
 * Awaits a client's promise for so many milliseconds of real time, which a test clock must not stretch or cut. After a
 * blocked event loop, a reply that has already arrived is read before the wait counts as over. `onGiveUp` is called if it
 * is over, or interrupted.
 */
export const within = <A>(timeout: number, start: () => Promise<A>, onGiveUp = constVoid): Effect.Effect<A, unknown> =>
  Effect.async<A, unknown>((resume) => {
    const giveUp = () => {
      onGiveUp()
      resume(Effect.fail(new Silence(`No answer in ${Math.round(timeout)} ms`)))
    }
    const timer = setTimeout(() => setImmediate(giveUp), Math.min(timeout, 2 ** 31 - 1))
    const settle = (outcome: Effect.Effect<A, unknown>) => {
      clearTimeout(timer)
      resume(outcome)
    }
    try {
      start().then(
        (answer) => settle(Effect.succeed(answer)),
        (cause) => settle(Effect.fail(cause))
      )
    } catch (cause) {
      settle(Effect.fail(cause))
    }
    return Effect.sync(() => {
      clearTimeout(timer)
      onGiveUp()
    })
  })
