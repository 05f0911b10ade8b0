import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { keyOf } from "../domain/Run.ts"
import { LeaseLost, type RunDamaged, type RunNotFound, type StoreError } from "../domain/RunErrors.ts"
import { Leases } from "../services/Leases.ts"
import { isTransient, patienceOf } from "../services/Outages.ts"
import { bounded } from "../services/Timeouts.ts"
import type { Job } from "./Job.ts"

export type LeaseError = LeaseLost | RunNotFound | RunDamaged | StoreError

/** A lease as its holder sees it. The deadline counts from when the last good request was sent, by the local clock. */
export class HeldLease {
  private readonly renewing = Effect.unsafeMakeSemaphore(1)
  private deadline: number

  constructor(
    private readonly leases: Leases,
    private readonly clock: Clock.Clock,
    private readonly job: Job
  ) {
    this.deadline = job.leasedAt + job.lease.ttl
  }

  /** Tries until the deadline, and at least once. */
  private renew(): Effect.Effect<void, LeaseError> {
    const { lease, run } = this.job
    const { ttl } = lease
    return Effect.gen(this, function* () {
      for (let patience = patienceOf(ttl); ; patience *= 2) {
        const sentAt = this.clock.unsafeCurrentTimeMillis()
        const limit = () => Math.min(patience, Math.max(this.deadline - sentAt, ttl / 3))
        const outcome = yield* Effect.either(bounded(() => this.leases.renew(run, lease), limit))
        if (outcome._tag === "Right") return void (this.deadline = Math.max(this.deadline, sentAt + ttl))
        if (!isTransient(outcome.left)) return yield* outcome.left
        // A try that began in time may only have been slowed by a stall of this process, so it earns one more.
        if (sentAt >= this.deadline) return yield* new LeaseLost(keyOf(run))
        yield* Effect.sleep(Math.min(ttl / 20, this.deadline - this.clock.unsafeCurrentTimeMillis()))
      }
    })
  }

  /** Past the deadline, someone else may drive the run. */
  get hasLapsed(): boolean {
    return this.clock.unsafeCurrentTimeMillis() >= this.deadline
  }

  private ifLapsed(action: () => Effect.Effect<void, LeaseError>) {
    return Effect.suspend(() => (this.hasLapsed ? action() : Effect.void))
  }

  /** Comes before any work starts. If the lease has lapsed, it asks the store first, and again if the answer came too late. */
  readonly guard: Effect.Effect<void, LeaseError> = this.ifLapsed(() =>
    Effect.zipRight(this.renewing.withPermits(1)(this.ifLapsed(() => this.renew())), this.guard)
  )

  /** Renews now, and then at each third of the lease. */
  get heartbeat(): Effect.Effect<never, LeaseError> {
    return Effect.forever(Effect.zipRight(this.renew(), Effect.sleep(this.job.lease.ttl / 3)))
  }
}

/** A lease that can't be given back just runs out. */
export const release = ({ lease, run }: Pick<Job, "lease" | "run">): Effect.Effect<void, never, Leases> => {
  const limit = () => lease.ttl / 3
  return Effect.ignore(Effect.flatMap(Leases, (leases) => bounded(() => leases.release(run, lease.token), limit)))
}
