import * as Effect from "effect/Effect"

/** The server gave no answer in time. */
export class Silence extends Error {}

/**
 * Awaits a client's promise for so many milliseconds of real time, which a test clock must not stretch or cut. After a
 * blocked event loop, a reply that has already arrived is read before the wait counts as over.
 */
export const within = <A>(timeout: number, start: () => Promise<A>): Effect.Effect<A, unknown> =>
  Effect.async<A, unknown>((resume) => {
    const giveUp = () => resume(Effect.fail(new Silence(`No answer in ${Math.round(timeout)} ms`)))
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
    return Effect.sync(() => clearTimeout(timer))
  })
