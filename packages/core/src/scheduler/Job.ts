import * as Effect from "effect/Effect"
import { Timing } from "../definition/Timing.ts"
import type { Command } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import type { RunRef } from "../domain/Run.ts"
import type { DriverError, OpeningError } from "../domain/RunErrors.ts"
import type { State } from "../machine/State.ts"
import type { Lease, RunHead } from "../ports/SwarmStore.ts"
import { StoreClock } from "../services/StoreClock.ts"

/** Keeps a run that is suspected of killing its workers apart from others. */
export interface Trial {
  /** Waits until the run can be driven alone, or says that it can't be now. */
  readonly admitted: Effect.Effect<boolean>
  /** Called once the run has shown that it does no harm, or its driver has stopped. */
  readonly end: () => void
}

/** What a driver is to do with a run whose lease it is given. */
export interface Job {
  readonly run: RunRef
  /** Absent for a run that the first commit creates. */
  readonly head?: RunHead
  readonly lease: Lease
  /** When the request that got the lease was sent, by the local clock. */
  readonly leasedAt: number
  /**
   * To `apply` is to decide what is asked, start nothing, and leave. To `drive` is to stay until the run finishes or is
   * suspended. To `work` is the same, but for leaving a run that only waits, as a worker will come back for it.
   */
  readonly mode: "apply" | "drive" | "work"
  /** Decided first. If one is refused, nothing is written. The driver empties the list, to let go of their content. */
  readonly commands: Array<Command>
  /** Decided after the inbox. Unless it `isQueued` there too, nothing is written if it is refused. */
  readonly request?: Request | undefined
  readonly isQueued?: boolean | undefined
  /** A fold that the caller already has, and hands over. */
  readonly state?: State | undefined
  readonly trial?: Trial | undefined
}

/** Whoever takes a lease is about to journal times, so this also makes sure of the store's clock. */
export const newLease = Effect.flatMap(Effect.zip(Timing, StoreClock), ([{ leaseTtl }, { local, sync }]) =>
  Effect.map(sync, () => ({
    lease: { token: crypto.randomUUID(), ttl: Math.ceil(leaseTtl) },
    leasedAt: local.unsafeCurrentTimeMillis()
  }))
)

/** Whether it stopped a driver, as against keeping one from its first commit. */
export const isDriverError = (error: OpeningError): error is DriverError =>
  !["RunExists", "RequestRefused", "InvalidInput", "VersionMismatch"].includes(error._tag)
