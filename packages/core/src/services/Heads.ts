import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { Signature } from "../domain/Policy.ts"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { RunDamaged } from "../domain/RunErrors.ts"
import type { RunSummary } from "../domain/Snapshot.ts"
import { taskStatuses } from "../domain/Task.ts"
import { Amount, spendOf } from "../domain/Usage.ts"
import * as Machine from "../machine/Machine.ts"
import type { HeadOrigin, RunHead } from "../ports/SwarmStore.ts"

export const originOf = (run: RunRef, { control, facets }: Machine.State): HeadOrigin => {
  const { createdAt, definition, model, rules, version } = control
  const bindings = rules.bindings.map(Struct.pick("name", "kind", "version"))
  const added = [...facets.active.map(({ facet }) => facet.name), ...facets.missing].toSorted()
  const signature: Signature = {
    format: control.format,
    definition,
    version,
    bindings: bindings.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    facets: added.length > 0 ? added : undefined,
    model
  }
  return { ...run, definition, signature: JSON.stringify(signature), createdAt }
}

/** When a run that is left without a driver next needs one. */
export const wakeAtOf = (state: Machine.State, now: number): number | null => {
  if (isFinished(state.control.status)) return null
  if (state.control.status === "running" && !Machine.isIdle(state, now)) return now
  const timer = Machine.nextTimer(state, now) ?? (state.control.status === "running" ? now : null)
  return timer === null || timer === Infinity ? null : Math.ceil(timer)
}

/** When to look again at a run that waits for a runner or for another run: the longer it has lived, the later. */
export const recheckAt = (state: Machine.State, now: number): number => {
  const wait = Math.min(60_000, Math.max(500, (now - state.control.createdAt) / 4))
  return Math.ceil(Math.min(now + wait, Machine.nextTimer(state, now) ?? Infinity))
}

const Summary = Schema.Struct({
  version: Schema.String,
  counts: Schema.Record({ key: Schema.Literal(...taskStatuses), value: Schema.Number }),
  spent: Amount,
  /** The tasks that still lack a conversation from another run. */
  awaitingConversation: Schema.optional(Schema.Number)
})

export const updateOf = ({ control, conversations, ledger, tasks }: Machine.State, wakeAt: number | null) => {
  const summary: typeof Summary.Type = {
    version: control.version,
    counts: tasks.counts,
    spent: ledger.run.spent,
    awaitingConversation: tasks.awaitingConversation.size
  }
  return {
    status: control.status,
    updatedAt: control.updatedAt,
    wakeAt,
    attention: conversations.awaiting.size + tasks.counts.suspended + tasks.counts.needs_reconciliation > 0,
    summary: JSON.stringify(summary)
  }
}

const StoredSummary = Schema.parseJson(Summary)

const decodeSummary = Schema.decodeUnknown(StoredSummary)

export const summaryOf = (head: RunHead): Effect.Effect<RunSummary, RunDamaged> => {
  const { archived, createdAt, definition, runId, scope, sequence, status, updatedAt } = head
  const shown = { scope, runId, definition, status, sequence, createdAt, updatedAt, archived }
  return Effect.mapBoth(decodeSummary(head.summary), {
    onFailure: () => new RunDamaged({ ...keyOf(head), detail: "its summary cannot be read" }),
    onSuccess: ({ counts, spent, version }) => ({
      ...shown,
      version,
      counts,
      usage: spendOf(spent),
      driven: head.lease !== null
    })
  })
}

/** Whether a task of the run may still need another run's conversation. A summary that doesn't say leaves that open. */
export const mayAwaitConversation = ({ summary }: RunHead): boolean =>
  Option.exists(
    Schema.decodeUnknownOption(StoredSummary)(summary),
    ({ counts, awaitingConversation = counts.pending }) => awaitingConversation > 0
  )

/** Whether the run has finished, or is suspended with nobody about to move it. */
export const isAtRest = ({ hasRequests, lease, status }: RunHead): boolean =>
  isFinished(status) || (status === "suspended" && !hasRequests && lease === null)
