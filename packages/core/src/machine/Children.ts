// Whether a task may start a child, and how much of its budgets that holds.
import type { Move } from "../domain/Command.ts"
import { Limits } from "../domain/Limits.ts"
import type { RequestOf } from "../domain/Request.ts"
import { type Amount, type Measure, measures, nothing, subtract } from "../domain/Usage.ts"
import { quote } from "../text/Format.ts"
import { type Budget, budgetsOf, lackIn } from "./Admission.ts"
import { accept, type Decided, type Decision, refuse, replyWith, type State } from "./State.ts"

const names: Record<Measure, string> = { nanoUsd: "usd", tokens: "tokens", modelCalls: "modelCalls" }

const limitedIn = (budgets: ReadonlyArray<Budget>) =>
  measures.filter((measure) => budgets.some(({ limit }) => limit[measure] !== undefined))

const amountOf = (held: ReadonlyArray<Measure>, of: (measure: Measure) => number | undefined): Amount => ({
  ...nothing,
  ...Object.fromEntries(held.map((measure) => [measure, of(measure) ?? 0]))
})

/** The keys of the queues that the run and its ancestors are in. */
export const queuesOf = ({ control: { queue }, family }: State): ReadonlyArray<string> | undefined =>
  queue ? [...(family.parent?.queues ?? []), queue.key] : family.parent?.queues

export const request = (state: State, move: Extract<Move, { _tag: "Child" }>): Decision => {
  const { budget, draft, mayPark } = move
  const { queue } = draft.event
  if (queue !== undefined && queuesOf(state)?.includes(queue))
    return refuse(`An ancestor of it is in the queue ${quote(queue)}, so the two could wait for each other for ever.`)
  const most = state.control.rules.dynamic?.maxSpawnDepth ?? Limits.spawnDepth
  const depth = (state.family.parent?.depth ?? 0) + 1
  if (depth > most) return refuse(`The child would be ${depth} deep, and maxSpawnDepth is ${most}.`)
  const budgets = budgetsOf(state, draft.event)
  const held = limitedIn(budgets)
  const lacking = held.filter((measure) => budget[measure] === undefined).map((measure) => names[measure])
  if (lacking.length > 0) {
    const example = lacking.map((name) => `${name}: …`).join(", ")
    return refuse(`Its parent is under a budget, so the child needs its own. Give it budget: { ${example} }.`)
  }
  const hold = held.length > 0 ? amountOf(held, (measure) => budget[measure]) : undefined
  const lack = hold && lackIn(budgets, hold, mayPark)
  if (lack) return lack === "Wait" ? lack : replyWith(lack)
  return {
    drafts: [{ ...draft, event: { ...draft.event, hold } }],
    reply: { _tag: "Admitted", sequence: state.sequence + 1 }
  }
}

/** The measures in which the run holds a child's budget. */
export const heldFor = (state: State, runId: string): Array<Measure> | undefined => {
  const loan = state.ledger.loans.get(runId)
  return loan?.hold && limitedIn(budgetsOf(state, loan))
}

export const raiseHold = (state: State, { limit, runId }: RequestOf<"RaiseHold">): Decided => {
  const loan = state.ledger.loans.get(runId)
  if (!loan?.hold) return accept([])
  const { hold: before, taskId } = loan
  const budgets = budgetsOf(state, loan)
  const hold = amountOf(limitedIn(budgets), (measure) => Math.max(before[measure], limit[measure] ?? 0))
  const lack = lackIn(budgets, subtract(hold, before), true)
  if (!lack) return accept([{ event: { type: "child.raised", taskId, runId, hold } }])
  const why = lack !== "Wait" && "message" in lack ? lack.message : "What is left is held for other calls and children."
  return refuse(`It has no room to hold more for its child ${quote(runId)}, so raise its own budget first. ${why}`)
}
