import type { Command, Reply } from "../domain/Command.ts"
import type { CommitUnknown, InvalidInput, RequestRefused, RunExists, VersionMismatch } from "../domain/RunErrors.ts"
import type { ReadError } from "../services/Events.ts"
import type { LeaseError } from "./Lease.ts"

/** Why a driver may stop before its run settles. */
export type DriverError = ReadError | LeaseError | CommitUnknown

/** Why a driver may never get to its first commit. */
export type OpeningError = DriverError | RunExists | RequestRefused | InvalidInput | VersionMismatch

export interface Envelope {
  readonly _tag: "Command"
  readonly command: Command
  /** Called once the command's events are durable. */
  readonly reply?: ((reply: Reply) => void) | undefined
  /** Set if it came from the store's inbox, which the same commit then takes it out of. */
  readonly inboxId?: string | undefined
  /** The request for whose sake the lease was taken. If it is refused, nothing is written. */
  readonly vital?: boolean | undefined
  /** Set by a sender that no longer wants a call admitted. */
  withdrawn?: boolean
  /** Set as the call is admitted. From then on it may be in the journal, even if its sender never hears so. */
  admitted?: boolean
}

/** All that reaches a driver, in one queue. */
export type Signal =
  | Envelope
  | { readonly _tag: "Timer" }
  /** A runner may have come, gone or freed a slot. */
  | { readonly _tag: "Slots" }
  | { readonly _tag: "Drain" }
  | { readonly _tag: "GraceOver" }
  | { readonly _tag: "Failure"; readonly error: DriverError }
