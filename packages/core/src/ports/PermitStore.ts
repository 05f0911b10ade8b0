import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StoreError } from "../domain/RunErrors.ts"
import type { Exchanged, KeyUse, Operation } from "./PermitOperations.ts"

export type { Need, Ticket } from "../domain/Permit.ts"
export type { Exchanged, KeyUse, Offer, Operation, Standing } from "./PermitOperations.ts"
export { longestEasing } from "./PermitRates.ts"
export { headStart, horizon, lead, make as makeRules, mostAtOnce, type Rules } from "./PermitRules.ts"
export type { StoredKey, StoredTicket, Tables } from "./PermitTables.ts"

/**
 * The limits that hold over the whole fleet, by the store's clock. `PermitRules` and `PermitRates` state the rules in
 * full, and the suite compares a store with them.
 */
export interface PermitStore {
  /**
   * Atomically and in one round trip: lets what has run out lapse, offers the permits that time has freed, and then does
   * the operations in order, each with the offers that follow from it. With no operations it is a poll, which costs what it
   * changes, however many tickets wait. Repeating it does no harm.
   */
  readonly exchange: (operations: ReadonlyArray<Operation>) => Effect.Effect<Exchanged, StoreError>

  /** The keys that tickets of these scopes, or of any, hold or wait for, in any order. It changes nothing. */
  readonly keys: (scopes?: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<KeyUse>, StoreError>
}

export const PermitStore = Context.GenericTag<PermitStore>("@effect-swarm/core/PermitStore")
