// The workload's limits, and how its handlers note that they are at work.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { now } from "./Clocks.ts"
import type { Ledger } from "./Ledger.ts"

export interface Amounts {
  readonly concurrency?: number
  readonly requests?: number
  readonly per?: number
}

/** By the part of a key before any colon. They are tight enough for work to wait for each. */
export const limits = {
  /** A binding's, for each scope. */
  reads: { concurrency: 1 },
  /** A binding and a tool share it. */
  bank: { concurrency: 2, requests: 3, per: 250 },
  /** A tool's. */
  search: { requests: 2, per: 250 },
  /** An agent's, within which it takes the others. */
  clerks: { concurrency: 5 },
  model: { concurrency: 2, requests: 4, per: 250 },
  /** A drill's runs hold it for longer than a lease. */
  berths: { concurrency: 6 }
} satisfies Record<string, Amounts>

export const rateLimit = (key: keyof typeof limits) => ({ key, ...limits[key] })

export const limitOf = (key: string): Amounts =>
  Object.entries(limits).find(([name]) => name === key.split(":")[0])?.[1] ?? {}

let atWork = 0

/** Whether any work is under way in this process. */
export const isBusy = (): boolean => atWork > 0

/** Notes when the work begins and ends. `key` is that of the limit that it is under. */
export const noted = <A>(ledger: Ledger, runId: string, key: string | undefined, work: Effect.Effect<A>) =>
  Effect.acquireUseRelease(
    Effect.sync(() => {
      const id = crypto.randomUUID()
      ledger.append({ kind: "enter", runId, id, key, pid: process.pid, at: now() })
      atWork++
      return id
    }),
    () => work,
    (id, exit) =>
      Effect.sync(() => {
        atWork--
        ledger.append({ kind: "leave", runId, id, at: now(), isCutOff: Exit.isFailure(exit) })
      })
  )
