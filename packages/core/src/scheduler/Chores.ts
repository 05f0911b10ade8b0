import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import type { Timers } from "../services/Timeouts.ts"

/** What a driver does on the side. A chore gets its fiber only when it is due, and most runs end before any is. */
export class Chores {
  private readonly timers: Timers
  private readonly runtime: Runtime.Runtime<Scope>
  private readonly cancels = new Set<() => void>()
  private readonly fibers = new Set<Fiber.RuntimeFiber<unknown>>()
  private closed = false

  constructor(timers: Timers, runtime: Runtime.Runtime<Scope>) {
    this.timers = timers
    this.runtime = runtime
  }

  start(chore: Effect.Effect<unknown, never, Scope>): void {
    if (this.closed) return
    const fiber = Runtime.runFork(this.runtime, chore)
    this.fibers.add(fiber)
    fiber.addObserver(() => this.fibers.delete(fiber))
  }

  /** Gives the function that cancels it. */
  after(millis: number, ring: () => void): () => void {
    const cancel = () => {
      this.cancels.delete(cancel)
      stop()
    }
    const stop = this.timers.after(millis, () => {
      this.cancels.delete(cancel)
      ring()
    })
    this.cancels.add(cancel)
    return cancel
  }

  close(): Effect.Effect<void> {
    this.closed = true
    for (const cancel of this.cancels) cancel()
    return this.fibers.size === 0 ? Effect.void : Fiber.interruptAll([...this.fibers])
  }
}
