import * as Effect from "effect/Effect"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { LeaseLost, type RunDamaged, type RunNotFound, type StoreError } from "../domain/RunErrors.ts"
import type * as SwarmStore from "../ports/SwarmStore.ts"
import type { Timers } from "../services/Timeouts.ts"
import { isTransient, type Timing } from "../services/Outages.ts"

export type LeaseError = LeaseLost | RunNotFound | RunDamaged | StoreError

/** A lease as its holder sees it. The deadline counts from when the last good request was sent, by the local clock. */
export class Lease {
  readonly terms: SwarmStore.Lease
  private readonly store: SwarmStore.SwarmStore
  private readonly timers: Timers
  private readonly run: RunRef
  private readonly renewing = Effect.unsafeMakeSemaphore(1)
  private deadline: number

  constructor(store: SwarmStore.SwarmStore, timers: Timers, run: RunRef, terms: SwarmStore.Lease, sentAt: number) {
    this.store = store
    this.timers = timers
    this.run = run
    this.terms = terms
    this.deadline = sentAt + terms.ttl
  }

  static terms(timing: Timing): SwarmStore.Lease {
    return { token: crypto.randomUUID(), ttl: Math.ceil(timing.leaseTtl) }
  }

  /** Tries until the deadline, and at least once. */
  private renew(): Effect.Effect<void, LeaseError> {
    const { ttl } = this.terms
    return Effect.gen(this, function* () {
      while (true) {
        const sentAt = this.timers.now()
        const outcome = yield* Effect.either(
          this.timers.bounded(this.store.renew(this.run, this.terms), Math.max(this.deadline - sentAt, ttl / 3))
        )
        if (outcome._tag === "Right") return void (this.deadline = Math.max(this.deadline, sentAt + ttl))
        if (!isTransient(outcome.left)) return yield* outcome.left
        // A try that began in time may only have been slowed by a stall of this process, so it earns one more.
        if (sentAt >= this.deadline) return yield* new LeaseLost(keyOf(this.run))
        yield* Effect.sleep(Math.min(ttl / 20, this.deadline - this.timers.now()))
      }
    })
  }

  /** Past the deadline, someone else may drive the run. */
  get hasLapsed(): boolean {
    return this.timers.now() >= this.deadline
  }

  private ifLapsed(action: () => Effect.Effect<void, LeaseError>) {
    return Effect.suspend(() => (this.hasLapsed ? action() : Effect.void))
  }

  /** Comes before any work starts. If the lease has lapsed, it asks the store first. */
  readonly guard: Effect.Effect<void, LeaseError> = this.ifLapsed(() =>
    this.renewing.withPermits(1)(this.ifLapsed(() => this.renew()))
  )

  /** The time between renewals. */
  get pulse(): number {
    return this.terms.ttl / 3
  }

  /** Renews now, and then at each pulse. */
  get heartbeat(): Effect.Effect<never, LeaseError> {
    return Effect.forever(Effect.zipRight(this.renew(), Effect.sleep(this.pulse)))
  }

  /** A lease that can't be given back just runs out. */
  get release(): Effect.Effect<void> {
    return Effect.ignore(this.timers.bounded(this.store.release(this.run, this.terms.token), this.terms.ttl / 3))
  }
}
