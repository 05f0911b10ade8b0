// What earlier passes of a handler put on record, by name.
import { ownerIn } from "../agent/ThreadNames.ts"
import { type Attempt, firstStartOf, type Receipt } from "../domain/Attempt.ts"
import type { Begun, Outcome, Wait } from "../domain/Step.ts"
import { stepOf } from "../machine/Steps.ts"
import type { Owner } from "../runtime/Execution.ts"
import { memoize } from "../values/Memoize.ts"

/** The latest that is known of one name. One that is `Forgotten` failed, and a retry does it again. */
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

const ended = (step: Outcome): Found => ({ _tag: "Ended", step })

/** What each of an attempt's handlers has on record, oldest first. */
const recordsOf = memoize(({ steps }: Attempt) => {
  const { outcomes = [], receipts = [], waits = [] } = steps ?? {}
  const started = receipts.flatMap((receipt): Array<Found> => {
    const step = stepOf(receipt)
    return step ? [{ _tag: "Started", step, receipt }] : []
  })
  const records = new Map<string | undefined, Array<Found>>()
  for (const found of [...outcomes.map(ended), ...waits.map((step): Found => ({ _tag: "Waiting", step })), ...started])
    if (!records.get(found.step.owner)?.push(found)) records.set(found.step.owner, [found])
  return records
})

/** Whether it did nothing but fail. A receive's timeout holds for good, unless it is a model that asks again. */
const isFailure = ({ body, hadEffect, isError, kind, owner, runId }: Outcome, { toolCallId }: Owner) => {
  if (kind === "receive") return body === undefined && owner !== toolCallId
  return kind === "timer" || (isError === true && !hadEffect && runId === undefined)
}

const forgetFailures = (attempt: Attempt, owner: Owner, { byName, starts }: Recall) => {
  const { nestedStarts = [], start: repeatedAt = 0 } = owner.inheritance ?? {}
  const retriedAt = Math.max(attempt.countFrom, repeatedAt)
  if (retriedAt === 0) return
  const calls = attempt.receipts.filter(({ thread }) => ownerIn(thread) === (owner.toolCallId ?? "execute"))
  const latest = [...starts, ...nestedStarts, ...calls.map(firstStartOf)].reduce(
    (most, start) => (start < retriedAt ? Math.max(most, start) : most),
    0
  )
  for (const [name, found] of byName) {
    if (found._tag !== "Ended" || !isFailure(found.step, owner)) continue
    // What the handler began after seeing the failure may be its compensation.
    if (found.step.end < retriedAt && found.step.end > latest) byName.set(name, { ...found, _tag: "Forgotten" })
  }
}

export const recallOf = (attempt: Attempt, owner: Owner): Recall => {
  const recall: Recall = { byName: new Map(), starts: [] }
  const inherited = owner.inheritance?.outcomes.map(ended) ?? []
  for (const found of inherited.concat(recordsOf(attempt).get(owner.toolCallId) ?? [])) {
    const { failures, kind, name, start } = found.step
    if (found._tag === "Ended" && found.step.isDropped) recall.byName.delete(name)
    else recall.byName.set(name, found)
    if (!failures && kind !== "timer") recall.starts.push(start)
  }
  forgetFailures(attempt, owner, recall)
  return recall
}

/** The receives that the handler waited for last time and has not asked for, unless it may have acted on their values. */
export const goneFrom = ({ steps }: Attempt, { byName, starts }: Recall, isAsked: (name: string) => boolean) => {
  const awaited = new Set(steps?.awaited)
  const latest = starts.reduce((a, b) => Math.max(a, b), 0)
  return [...byName.values()]
    .filter(({ step }) => step.kind === "receive" && awaited.has(step.stepId) && !isAsked(step.name))
    .filter((found) => found._tag !== "Ended" || (found.step.body !== undefined && found.step.end > latest))
    .map(({ step }) => step.stepId)
}
