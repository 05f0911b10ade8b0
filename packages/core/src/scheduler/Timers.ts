import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import type { Queue } from "./Queue.ts"

/** A timer is a time of day, which the clock may be set past, so a distant one is looked at again each day. */
const longestWait = 24 * 3_600_000

type Fork = (effect: Effect.Effect<void>) => Fiber.RuntimeFiber<void>

/** Gives the function that makes sure of a signal at the run's next timer, and at the end of a drain's grace. */
export const timersOf = (state: State, queue: Queue, fork: Fork, drainGrace: number): ((now: number) => void) => {
  let armed: { readonly at: number; readonly fiber: Fiber.RuntimeFiber<void> } | undefined
  let inGrace = false
  const ring = () => {
    armed = undefined
    queue.offer({ _tag: "Timer" })
  }
  return (now) => {
    const at = Machine.nextTimer(state, now) ?? Infinity
    if (at < (armed?.at ?? Infinity)) {
      armed?.fiber.unsafeInterruptAsFork(armed.fiber.id())
      const wait = Effect.flatMap(Clock.currentTimeMillis, (time) =>
        Effect.sleep(Math.min(longestWait, Math.max(1, Math.ceil(at - time))))
      )
      armed = { at, fiber: fork(Effect.map(wait, ring)) }
    }
    if (queue.draining && !inGrace)
      fork(Effect.map(Effect.sleep(Math.max(1, drainGrace)), () => queue.offer({ _tag: "GraceOver" })))
    inGrace = queue.draining
  }
}
