import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"

/** How often to check that timers get their turn, and how long one may then be late. */
const probeEvery = 40

/**
 * Makes a function that gives a pause if timers and I/O are overdue for a turn, as on a synchronous store they get none.
 * All drivers come out of it together, so their commits can still share a transaction.
 */
export const makeYield = () => {
  let probe: { readonly at: number; readonly fiber: Fiber.RuntimeFiber<void> } | undefined
  return (at: number): Effect.Effect<unknown> | undefined => {
    if (probe && Math.abs(at - probe.at) < probeEvery) return undefined
    if (probe && !probe.fiber.unsafePoll()) return probe.fiber.await
    return Effect.map(Effect.forkDaemon(Effect.sleep(0)), (fiber) => (probe = { at, fiber }))
  }
}
