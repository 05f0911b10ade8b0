import * as Struct from "effect/Struct"
import type { Signature } from "../domain/Policy.ts"
import { isFinished, type RunRef } from "../domain/Run.ts"
import * as Machine from "../machine/Machine.ts"
import type { HeadOrigin, RunHead } from "../ports/SwarmStore.ts"
import { storedSummaryOf } from "./Summaries.ts"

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
  return { ...run, definition, signature: JSON.stringify(signature), createdAt, labels: {}, kind: "run" }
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

export const updateOf = (state: Machine.State, wakeAt: number | null) => {
  const { control, conversations, tasks } = state
  return {
    status: control.status,
    updatedAt: control.updatedAt,
    wakeAt,
    attention: conversations.awaiting.size + tasks.counts.suspended + tasks.counts.needs_reconciliation > 0,
    summary: JSON.stringify(storedSummaryOf(state))
  }
}

/** Whether the run has finished, or is suspended with nobody about to move it. */
export const isAtRest = ({ hasRequests, lease, status }: RunHead): boolean =>
  isFinished(status) || (status === "suspended" && !hasRequests && lease === null)
