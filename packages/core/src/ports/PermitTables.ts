import type { Need } from "../domain/Permit.ts"
import type { RunRef } from "../domain/Run.ts"
import type { Rate } from "./PermitRates.ts"
import type { Lease } from "./SwarmStore.ts"

/** A ticket as it is stored. It is JSON. */
export interface StoredTicket {
  readonly id: string
  readonly run: RunRef
  /** Its place in any line. */
  readonly serial: number
  readonly needs: ReadonlyArray<Need>
  readonly lease: Lease
  /** A lapsed ticket has nothing, and stays only until its run has been told. */
  readonly state: "waiting" | "offered" | "held" | "lapsed"
  /** The key in whose line it waits, or waited last. */
  readonly line: string
  readonly slot: number
  /** Null while it waits. */
  readonly expiresAt: number | null
  /** The `at` of its latest `Offer`, and whether that has reached its run. */
  readonly offeredAt: number
  readonly isTold: boolean
}

/** A key as it is stored. It is JSON, and holds no text of a user's but as a `digest`. */
export interface StoredKey {
  readonly digest: string
  readonly rate: Rate
  /** The tickets that are offered it, or hold it. */
  holders: number
  /** The digest of the scope that was served last. */
  turn?: string | undefined
}

/** Where the rules keep tickets and keys. Nothing else may change them during a call of the rules. */
export interface Tables {
  /** What stands for a key or a scope. Scopes take turns in the order of these. */
  readonly digest: (text: string) => string
  /** Positive, and greater than that of any stored ticket without its `headStart`. */
  readonly nextSerial: () => number
  readonly ticket: (id: string) => StoredTicket | undefined
  /** Adds it, or replaces the one with its id. */
  readonly putTicket: (ticket: StoredTicket) => void
  readonly removeTicket: (ticket: StoredTicket) => void
  /** The first that waits for the key, by scope and then `serial`, among the scopes past `turn` or among all. */
  readonly firstWaiting: (key: string, turn?: string) => StoredTicket | undefined
  /** Up to `limit` tickets whose time has come, by `expiresAt` and then `serial`. */
  readonly expired: (now: number, limit: number) => ReadonlyArray<StoredTicket>
  /** The tickets that don't wait. */
  readonly expiring: () => Iterable<StoredTicket>
  /** Counts of the tickets that do. Several may be of one line and scope. */
  readonly waiting: () => Iterable<{ readonly line: string; readonly scope: string; readonly count: number }>
  readonly key: (digest: string) => StoredKey | undefined
  /** `lookAt` is when time alone next calls for a look at it, or `Infinity`. */
  readonly putKey: (key: StoredKey, lookAt: number) => void
  readonly removeKey: (key: StoredKey) => void
  /** Up to `limit` keys whose time has come, the earliest first. */
  readonly dueKeys: (now: number, limit: number) => ReadonlyArray<StoredKey>
}
