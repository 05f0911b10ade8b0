// A fast path. Most timeouts are cancelled at once, and a fiber for each would cost more than a commit does.
import type { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import Queue from "tinyqueue"
import { Timing } from "../definition/Timing.ts"
import { StoreError } from "../domain/RunErrors.ts"

interface Timeout {
  readonly at: number
  ring: (() => void) | undefined
}

/** A longer sleep than about 24 days would never end, so a distant timeout is approached a day at a time. */
const longestSleep = 24 * 3_600_000

/** In milliseconds. Unlike the time of day, this never jumps. */
export const elapsedOn = (clock: Clock): number => Number(clock.unsafeCurrentTimeNanos() / 1_000_000n)

/** Keeps any number of timeouts on one fiber, which sleeps on the runtime's clock. It gives the function that sets one. */
export const timeoutsOn = (runtime: Runtime.Runtime<never>) => {
  const clock = Runtime.runSync(runtime, Effect.clock)
  const queue = new Queue<Timeout>([], (a, b) => a.at - b.at)
  let live = 0
  let sleeper: { readonly until: number; readonly fiber: Fiber.RuntimeFiber<void> } | undefined

  const elapsed = () => elapsedOn(clock)

  const take = (timeout: Timeout) => {
    const { ring } = timeout
    timeout.ring = undefined
    // With nothing left to wait for, nothing may keep the process alive.
    if (ring && --live === 0) sleep()
    return ring
  }

  const wake = (until: number) => {
    const due: Array<Timeout> = []
    const now = Math.max(until, elapsed())
    for (let top = queue.peek(); top && top.at <= now; top = queue.peek()) due.push(queue.pop() ?? top)
    sleeper = undefined
    sleep()
    for (const timeout of due) take(timeout)?.()
  }

  const sleep = () => {
    sleeper?.fiber.unsafeInterruptAsFork(sleeper.fiber.id())
    sleeper = undefined
    while (queue.length > 0 && !queue.peek()?.ring) queue.pop()
    const [next, now] = [queue.peek(), elapsed()]
    if (!next) return
    const until = Math.min(Math.max(next.at, now + 1), now + longestSleep)
    const slept = Effect.map(clock.sleep(Duration.millis(until - now)), () => wake(until))
    sleeper = { until, fiber: Runtime.runFork(runtime, Effect.interruptible(slept)) }
  }

  /** Gives the function that cancels it. */
  return (millis: number, ring: () => void): (() => void) => {
    const timeout: Timeout = { at: elapsed() + Math.ceil(millis), ring }
    queue.push(timeout)
    live++
    if (timeout.at < (sleeper?.until ?? Infinity)) sleep()
    return () => void take(timeout)
  }
}

/** Those of the layer that a call is made for. */
export class Timeouts extends Context.Reference<Timeouts>()("@effect-swarm/core/Timeouts", {
  defaultValue: () => timeoutsOn(Runtime.defaultRuntime)
}) {}

/** Makes a call that never answers an outage like any other. The call ends with its caller's fiber. */
export const bounded = <A, E>(call: () => Effect.Effect<A, E>, limitOf: (leaseTtl: number) => number) =>
  Effect.withFiberRuntime<A, E | StoreError>((caller) => {
    const [context, fiberRefs] = [caller.currentContext, caller.getFiberRefs()]
    const fiber = Runtime.runFork(Runtime.make({ ...Runtime.defaultRuntime, context, fiberRefs }), call())
    const limit = limitOf(Context.get(context, Timing).leaseTtl)
    return (
      fiber.unsafePoll() ??
      Effect.async((resume) => {
        const stop = () => {
          cancel()
          fiber.unsafeInterruptAsFork(fiber.id())
        }
        const cancel = Context.get(context, Timeouts)(limit, () => {
          const message = `The store did not answer within ${Math.round(limit)} ms.`
          resume(new StoreError({ message, transient: true }))
          stop()
        })
        caller.addObserver(stop)
        fiber.addObserver((exit) => {
          cancel()
          caller.removeObserver(stop)
          resume(exit)
        })
      })
    )
  })
