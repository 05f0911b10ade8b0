// What a `PermitStore` is asked, and what it answers.
import type { Ticket } from "../domain/Permit.ts"
import type { RunRef } from "../domain/Run.ts"
import type { Lease } from "./SwarmStore.ts"

/** A ticket's id is at most 56 letters, digits and dashes. Keys may be any strings of up to 1,024 characters. */
export type Operation =
  /**
   * Puts an unknown or lapsed ticket in line, or takes up its offer. A repeat keeps its place or its permits, and its first
   * needs. Its offers and its permits last for `lease.ttl` past their slot. One that `isUrgent` stands before its scope's
   * others that are not.
   */
  | {
      readonly _tag: "Take"
      readonly run: RunRef
      readonly ticket: Ticket
      readonly lease: Lease
      readonly isUrgent?: boolean | undefined
    }
  /** Extends permits that are held under this lease's token, and have not run out. */
  | { readonly _tag: "Renew"; readonly id: string; readonly lease: Lease }
  /**
   * Gives back one key, or without `key` the whole ticket, in any state. `tokens` replaces a held permit's estimate. One
   * that `isUnused`, like an offer, also gets its tokens and its slot back.
   */
  | {
      readonly _tag: "Release"
      readonly id: string
      readonly key?: string | undefined
      readonly tokens?: number | undefined
      readonly isUnused?: boolean | undefined
    }
  /**
   * Lets nothing start on the key for this long, and then lets starts back gradually. Its offers go back to their
   * places. It does nothing if a hold already lasts as long.
   */
  | { readonly _tag: "HoldBack"; readonly key: string; readonly millis: number }
  /** Says that the `Offer` with this `at` has reached its run, and lets it stand for at most `ttl` past now or its slot. */
  | { readonly _tag: "Told"; readonly id: string; readonly at: number; readonly ttl: number }

/** Where an operation left its ticket. `startsIn` is the whole milliseconds until its slot, rounded up, or 0. */
export type Standing =
  /** In the line of this key. */
  | { readonly _tag: "Waiting"; readonly key: string }
  /** It has an offer whose slot is more than `lead` ahead, and is to be taken again then. */
  | { readonly _tag: "Booked"; readonly startsIn: number }
  | { readonly _tag: "Held"; readonly startsIn: number }
  /** The answer to a `Renew` that failed, and to each `Release`, `HoldBack` and `Told`. */
  | { readonly _tag: "None" }

/** A run that is to be woken for a ticket. `at` is the store's time of that, in whole milliseconds. */
export interface Offer {
  readonly run: RunRef
  readonly id: string
  readonly at: number
}

export interface Exchanged {
  /** One for each operation. */
  readonly standings: ReadonlyArray<Standing>
  /** Those that this call made, for any run, apart from those that a `Take` in it has taken up. */
  readonly offers: ReadonlyArray<Offer>
}

/** One scope's tickets for a key. An offer counts as a holder, and a ticket waits only for the key in whose line it is. */
export interface KeyUse {
  readonly key: string
  readonly scope: string
  readonly holders: number
  readonly waiters: number
  /** The whole milliseconds for which a `HoldBack` still stands, rounded up, or 0. */
  readonly heldBackFor: number
}
