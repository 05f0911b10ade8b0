import type { Prompt } from "./Message.ts"
import type { RunKey, RunStatus } from "./Run.ts"
import type { Plan, TaskStatus } from "./Task.ts"
import type { TaskError } from "./TaskErrors.ts"
import type { Spend } from "./Usage.ts"

/** What was spent. Cached tokens are part of `inputTokens`, and reasoning ones of `outputTokens`. */
export interface Usage extends Spend {
  readonly inputTokens: number
  readonly outputTokens: number
  readonly cacheReadTokens: number
  readonly cacheWriteTokens: number
  readonly reasoningTokens: number
  /** Reserved for calls in flight, on top of what was spent. */
  readonly held: Spend
  /** The part of what was spent that is estimates, because the real usage never arrived. */
  readonly unknown: Spend
  /** Calls of models without a price, whose cost `usd` lacks. */
  readonly unpricedCalls: number
}

/** What was spent, and how much of that is not exact. */
export type Bill = Pick<Usage, keyof Spend | "unknown" | "unpricedCalls">

/** The sum of some usages. In a run with no driver, the calls in flight will never be answered, and count at their estimates. */
export const billOf = (usages: ReadonlyArray<Usage | undefined>, isDriven: boolean): Bill => {
  const sum = (pick: (usage: Usage) => number) => usages.reduce((total, usage) => total + (usage ? pick(usage) : 0), 0)
  const of = (part: (usage: Usage) => Spend): Spend => {
    const total = (measure: keyof Spend) => sum((usage) => part(usage)[measure] + (isDriven ? 0 : usage.held[measure]))
    return { usd: total("usd"), tokens: total("tokens"), modelCalls: total("modelCalls") }
  }
  return {
    ...of((usage) => usage),
    unknown: of(({ unknown }) => unknown),
    unpricedCalls: sum(({ unpricedCalls }) => unpricedCalls)
  }
}

export interface PendingApproval {
  readonly approvalId: string
  readonly tool: string
  readonly arguments: unknown
  /** When it will be denied, if there is an `approvalTimeout`. */
  readonly expiresAt?: number
}

export interface OpenCall {
  readonly toolCallId: string
  /** There if the call repeats a failed one, whose key it took. Otherwise the key is `toolCallId`. */
  readonly idempotencyKey?: string
  readonly tool: string
  readonly arguments: unknown
}

/** A task as it was given. A `Duration` comes back as milliseconds. */
export type GivenTask = Plan & { readonly id: string; readonly prompt?: Prompt; readonly input?: unknown }

export interface Result<Output = unknown> {
  readonly output: Output
  /** An agent had to give this answer before it was done, because its `maxSteps` ran out. */
  readonly forced?: true
}

export interface TaskEntry<Task = GivenTask, Output = unknown> {
  readonly task: Task
  readonly status: TaskStatus
  /** 0 until it first starts. */
  readonly attempt: number
  readonly parentId?: string
  readonly result?: Result<Output>
  /** Its model was at some point sent less than the whole conversation, to fit its window or a tool's `maxResultLength`. */
  readonly trimmed?: true
  /** Why it failed, is blocked, waits to retry, ran out of budget or needs reconciliation, or that it was cancelled in mid-effect. */
  readonly error?: TaskError
  readonly retryAt?: number
  /** Why it is not running, if no runner can take it or its pattern has set it aside. */
  readonly waitingFor?: string
  readonly usage?: Usage
  readonly pendingApprovals?: ReadonlyArray<PendingApproval>
  readonly pendingClientCalls?: ReadonlyArray<OpenCall>
  /** Calls that started and never finished, so that nobody knows whether they took effect. */
  readonly uncertainCalls?: ReadonlyArray<OpenCall>
}

/** Times are milliseconds since the epoch. */
export interface RunInfo extends RunKey {
  readonly definition: string
  readonly version: string
  readonly status: RunStatus
  /** The last event's. */
  readonly sequence: number
  readonly createdAt: number
  readonly updatedAt: number
  /** How many tasks have each status. */
  readonly counts: Readonly<Record<TaskStatus, number>>
}

export interface RunSummary extends RunInfo {
  /** A call that was in flight when the run lost its driver counts as spent and unknown. */
  readonly usage: Bill
  /** The first 500 characters of a colony's goal. */
  readonly goal?: string
  /** Whether a driver holds a live lease. */
  readonly driven: boolean
  readonly archived: boolean
}

export interface Snapshot<Entry = TaskEntry, Context = unknown> {
  readonly run: RunInfo & {
    readonly context?: Context
    /** The id of the run that this one is a fork of. */
    readonly forkedFrom?: string
    readonly usage: Usage
    readonly usageByModel: Readonly<Record<string, Usage>>
  }
  /** In creation order. */
  readonly tasks: ReadonlyArray<Entry>
}

/** `cursor` fetches the next page, and is absent from the last. */
export interface Page<A> {
  readonly items: ReadonlyArray<A>
  readonly cursor?: string
}
