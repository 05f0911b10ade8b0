import type { DueRuns } from "../ports/SwarmStore.ts"

export type { DueRuns }

export interface StatusOptions {
  /** Left out, it means every scope. It may not be `undefined`. */
  readonly scope?: string
}

/** A key of a `rateLimit` that calls hold or wait for. One that has been offered a permit counts as a holder. */
export interface LimitStatus {
  readonly key: string
  readonly holders: number
  readonly waiters: number
  /** The milliseconds for which a `Retry-After` still lets nothing start on the key, or 0. */
  readonly heldBackFor: number
  readonly scopes: ReadonlyArray<{ readonly scope: string; readonly holders: number; readonly waiters: number }>
}

/** A queue's unfinished runs: those that it has let start, and those that wait for their turn. */
export interface QueueStatus {
  readonly key: string
  readonly admitted: number
  readonly waiting: number
  readonly scopes: ReadonlyArray<{ readonly scope: string; readonly admitted: number; readonly waiting: number }>
}

/** What waits in a store, and for what. Every number counts only the scopes that were asked about. */
export interface FleetStatus {
  /** The runs that wait only for a worker, by scope and definition. The longest wait comes first. */
  readonly due: ReadonlyArray<DueRuns>
  /** Those with most waiters come first. */
  readonly limits: ReadonlyArray<LimitStatus>
  /** Those with most waiting runs come first. */
  readonly queues: ReadonlyArray<QueueStatus>
}
