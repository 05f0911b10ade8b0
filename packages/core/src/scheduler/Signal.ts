import type * as Cause from "effect/Cause"
import type { Command, Reply } from "../domain/Command.ts"
import type { DriverError } from "../domain/RunErrors.ts"

export interface Envelope {
  readonly _tag: "Command"
  readonly command: Command
  /** Called once the command's events are durable. */
  readonly reply?: ((reply: Reply) => void) | undefined
  /** Set if it came from the store's inbox, which the same commit then takes it out of. */
  readonly inboxId?: string | undefined
  /** If it is refused, nothing is written. */
  readonly vital?: boolean | undefined
  /** Set by a sender that no longer wants a call admitted. */
  withdrawn?: boolean
  /** Set as the call is admitted. From then on it may be in the journal, even if its sender never hears so. */
  admitted?: boolean
}

/** All that reaches a driver, in one queue. */
export type Signal =
  | Envelope
  /** `Slots` says that a runner may have come, gone or freed a slot, and `Park` that a worker needs the run's place. */
  | { readonly _tag: "Timer" | "Slots" | "Drain" | "GraceOver" | "Park" }
  | { readonly _tag: "Failure"; readonly cause: Cause.Cause<DriverError> }
