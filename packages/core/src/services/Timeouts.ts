import type { Clock } from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { RuntimeFiber } from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import Queue from "tinyqueue"
import { StoreError } from "../domain/RunErrors.ts"
import { breathe } from "./Outages.ts"

interface Timer {
  readonly at: number
  ring: (() => void) | undefined
}

/** A longer sleep than about 24 days would never end, so a distant timer is approached a day at a time. */
const longestSleep = 24 * 3_600_000

/** How often to check that timers get their turn, and how long one may then be late. */
const probeEvery = 40

/** A layer's timeouts, on one sleeping fiber. Most are cancelled at once, and a fiber each would cost more than a commit. */
export class Timers {
  private readonly clock: Clock
  private readonly runtime: Runtime.Runtime<never>
  private readonly queue = new Queue<Timer>([], (a, b) => a.at - b.at)
  private live = 0
  private probe: { readonly at: number; readonly fiber: RuntimeFiber<void> } | undefined
  private sleeper: { readonly until: number; readonly fiber: RuntimeFiber<void> } | undefined

  private constructor(clock: Clock, runtime: Runtime.Runtime<never>) {
    this.clock = clock
    this.runtime = Runtime.enableRuntimeFlag(runtime, RuntimeFlags.Interruption)
  }

  static readonly make = Effect.zipWith(
    Effect.clock,
    Effect.runtime<never>(),
    (clock, runtime) => new Timers(clock, runtime)
  )

  /** The time of day, in milliseconds. */
  now(): number {
    return this.clock.unsafeCurrentTimeMillis()
  }

  /** Unlike the time of day, this never jumps. */
  private elapsed() {
    return Number(this.clock.unsafeCurrentTimeNanos() / 1_000_000n)
  }

  /** Gives the function that cancels it. */
  after(millis: number, ring: () => void): () => void {
    const timer: Timer = { at: this.elapsed() + Math.ceil(millis), ring }
    this.queue.push(timer)
    this.live++
    if (timer.at < (this.sleeper?.until ?? Infinity)) this.sleep()
    return () => {
      // With nothing left to wait for, nothing may keep the process alive.
      if (this.take(timer) && this.live === 0) this.sleep()
    }
  }

  private take(timer: Timer) {
    const { ring } = timer
    timer.ring = undefined
    if (ring) this.live--
    return ring
  }

  private sleep() {
    this.sleeper?.fiber.unsafeInterruptAsFork(this.sleeper.fiber.id())
    this.sleeper = undefined
    while (this.queue.length > 0 && !this.queue.peek()?.ring) this.queue.pop()
    const next = this.queue.peek()
    if (!next) return
    const now = this.elapsed()
    const until = Math.min(Math.max(next.at, now + 1), now + longestSleep)
    const slept = Effect.map(this.clock.sleep(Duration.millis(until - now)), () => this.wake(until))
    this.sleeper = { until, fiber: Runtime.runFork(this.runtime, slept) }
  }

  private wake(until: number) {
    const now = Math.max(until, this.elapsed())
    const due: Array<Timer> = []
    for (let top = this.queue.peek(); top && top.at <= now; top = this.queue.peek()) due.push(this.queue.pop() ?? top)
    this.sleeper = undefined
    this.sleep()
    for (const timer of due) this.take(timer)?.()
    if (this.live === 0) this.sleep()
  }

  /**
   * A pause, if timers and I/O are overdue for a turn, as on a synchronous store they get none. All drivers come out of
   * it together, so their commits can still share a transaction.
   */
  get breath(): Effect.Effect<unknown> | undefined {
    const now = this.elapsed()
    if (this.probe && now - this.probe.at < probeEvery) return undefined
    if (this.probe && !this.probe.fiber.unsafePoll()) return this.probe.fiber.await
    this.probe = { at: now, fiber: Runtime.runFork(this.runtime, breathe) }
    return undefined
  }

  /** Makes a call of the store that never answers an outage like any other. An interrupted caller leaves it to end. */
  bounded<A, E>(call: Effect.Effect<A, E>, limit: number): Effect.Effect<A, E | StoreError> {
    return Effect.async((resume) => {
      const fiber = Runtime.runFork(this.runtime, call)
      const answer = fiber.unsafePoll()
      if (answer) return resume(answer)
      const cancel = this.after(limit, () => {
        resume(new StoreError({ message: `The store did not answer within ${Math.round(limit)} ms.`, transient: true }))
        fiber.unsafeInterruptAsFork(fiber.id())
      })
      fiber.addObserver((exit) => {
        cancel()
        resume(exit)
      })
    })
  }
}
