// What earlier passes of a handler put on record, by name.
import { ownerIn } from "../agent/ThreadNames.ts"
import type { Attempt, Receipt } from "../domain/Attempt.ts"
import type { Begun, Outcome, Wait } from "../domain/Step.ts"
import { stepOf } from "../machine/Steps.ts"
import { memoize } from "../values/Memoize.ts"

/** The latest that is known of one name. A `Forgotten` step failed, and its task's retry runs it again. */
export type Found = { readonly step: Begun } & (
  | { readonly _tag: "Ended" | "Forgotten"; readonly step: Outcome }
  | { readonly _tag: "Waiting"; readonly step: Wait }
  | { readonly _tag: "Started"; readonly receipt: Receipt }
)

export interface Recall {
  readonly byName: Map<string, Found>
  /** The sequences at which the handler began something. */
  readonly starts: Array<number>
}

const forgetFailures = ({ countFrom, receipts }: Attempt, owner: string | undefined, { byName, starts }: Recall) => {
  const calls = receipts.filter(({ thread }) => ownerIn(thread) === (owner ?? "execute"))
  const latest = starts
    .concat(calls.map(({ dispatch }) => dispatch?.sequence ?? 0))
    .reduce((most, start) => (start < countFrom ? Math.max(most, start) : most), 0)
  for (const [name, found] of byName) {
    if (found._tag !== "Ended" || found.step.kind !== "step" || !found.step.isError || found.step.hadEffect) continue
    // What the handler began after seeing the failure may be its compensation.
    if (found.step.end < countFrom && found.step.end > latest) byName.set(name, { ...found, _tag: "Forgotten" })
  }
}

const recallsOf = memoize((attempt: Attempt) => {
  const { outcomes = [], receipts = [], waits = [] } = attempt.steps ?? {}
  const recalls = new Map<string | undefined, Recall>()
  const add = (found: Found) => {
    const { failures, name, owner, start } = found.step
    const recall: Recall = recalls.get(owner) ?? { byName: new Map(), starts: [] }
    recalls.set(owner, recall).get(owner)?.byName.set(name, found)
    if (!failures) recall.starts.push(start)
  }
  for (const step of outcomes) {
    if (step.isDropped) recalls.get(step.owner)?.byName.delete(step.name)
    else add({ _tag: "Ended", step })
  }
  for (const step of waits) add({ _tag: "Waiting", step })
  for (const receipt of receipts)
    if (receipt.dispatch?.type === "step.started") add({ _tag: "Started", step: stepOf(receipt.dispatch), receipt })
  if (attempt.countFrom > 0) for (const [owner, recall] of recalls) forgetFailures(attempt, owner, recall)
  return recalls
})

export const recallOf = (attempt: Attempt, owner: string | undefined): Recall =>
  recallsOf(attempt).get(owner) ?? { byName: new Map(), starts: [] }

/** The receives that the handler waited for last time and has not asked for, unless it may have acted on their values. */
export const goneFrom = ({ steps }: Attempt, { byName, starts }: Recall, isAsked: (name: string) => boolean) => {
  const awaited = new Set(steps?.awaited)
  const latest = starts.reduce((a, b) => Math.max(a, b), 0)
  return [...byName.values()]
    .filter(({ step }) => step.kind === "receive" && awaited.has(step.stepId) && !isAsked(step.name))
    .filter((found) => found._tag !== "Ended" || (found.step.body !== undefined && found.step.end > latest))
    .map(({ step }) => step.stepId)
}
