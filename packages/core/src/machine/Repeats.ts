import { hadEffect } from "../domain/Attempt.ts"
import { held, type TaskError } from "../domain/TaskErrors.ts"
import { formatCount, quote } from "../text/Format.ts"
import { isSafe, policyOf } from "./AttemptInput.ts"
import { isUncertain, openReceiptsOf, wholeOf } from "./Conversations.ts"
import type { State } from "./State.ts"
import type { Task } from "./Tasks.ts"

// What a fork or a rerun would do a second time, by running a task again.

/** `goesOn` keeps the task's conversation, `afresh` forgets it, and a `dropped` task is spawned anew by its parent. */
export type Fate = "goesOn" | "afresh" | "dropped"

const heldTag = "EffectWouldRepeat"

const isCutOff = (error: TaskError | undefined) => error?._tag === "TaskTimeout" || error?.uncertain === true

/** Whether the task's last attempt was stopped in the middle or lost its result, and nobody has allowed another since. */
const wasCutOff = (state: State, task: Task) => {
  const { firstStartedAt, phase, setback } = task
  if (phase.status === "cancelled") return phase.wasCutOff || isCutOff(setback)
  if (phase.status !== "failed")
    return phase.status === "needs_reconciliation" || (phase.status === "running" && !task.lacksPermit)
  if (task.lacksPermit && !task.isCounted) return false
  if (phase.error._tag !== "PolicyViolation") return isCutOff(phase.error) || phase.error._tag === "MarkedFailed"
  return (firstStartedAt ?? Infinity) < (policyOf(state, task).deadline ?? -Infinity)
}

const isUnsafeReducer = (state: State, task: Task) => "reducer" in task.plan && task.attempt > 0 && !isSafe(state, task)

/** Whether nobody knows how far a reducer got, which is not declared safe. */
export const mayHaveTakenEffect = (state: State, task: Task): boolean =>
  isUnsafeReducer(state, task) && wasCutOff(state, task)

/** The names of its tools, steps and children that may have had an effect. */
const toolsUsedBy = ({ conversations, outcomes }: State, { id }: Task) => {
  const { forgottenCalls = [] } = conversations.byTask.get(id) ?? {}
  const calls = [...forgottenCalls, ...wholeOf(conversations, id).receipts].filter(hadEffect)
  return [...new Set([...calls.map(({ tool }) => tool), ...(outcomes.summaries.get(id)?.effects ?? [])])]
}

/** A fork has none of its original's children, so a task that lacks one's outcome would start another. */
export const childOf = ({ outcomes }: State, { id }: Task): string | undefined => {
  const child = outcomes.summaries.get(id)?.children.find(({ isTaken }) => !isTaken)
  return child && `has started the child run ${quote(child.runId)}, and never got its outcome`
}

/**
 * What the task did that it might now do again, if anything. A fork is asked for in order to run things again, so only
 * a rerun counts a reducer that simply completed.
 */
export const effectOf = (state: State, task: Task, fate: Fate, rerun: boolean): string | undefined => {
  const { phase, setback } = task
  if (setback?._tag === heldTag && phase.status !== "completed") return "was held for this before, and never allowed"
  if (isUnsafeReducer(state, task)) {
    if (wasCutOff(state, task)) return 'may have taken effect, and is not declared replay: "safe"'
    if (rerun && phase.status === "completed") return 'has completed before, and is not declared replay: "safe"'
  }
  if (fate === "goesOn") return childOf(state, task)
  const tools = toolsUsedBy(state, task)
  return tools.length > 0 ? `has called ${tools.map(quote).join(", ")}, not declared idempotent` : undefined
}

/** The error of a task that is held for its own effect, or for those of its spawns. */
export const holdFor = (task: Task, effects: ReadonlyArray<readonly [Task, string]>): TaskError => {
  const subject = (doer: Task) => (doer === task ? "It" : `It would spawn ${quote(doer.id)} anew, which`)
  const told = effects.slice(0, 5).map(([doer, effect]) => `${subject(doer)} ${effect}.`)
  if (effects.length > 5) told.push(`There are ${formatCount(effects.length - 5)} more such spawns.`)
  return held(heldTag, `Running it again could repeat an effect. ${told.join(" ")}`)
}

/** The error of a task that starts afresh while nobody knows whether one of its calls took effect. */
export const holdInDoubt = (state: State, task: Task): TaskError => {
  const calls = openReceiptsOf(state.conversations, task.id).filter(isUncertain)
  const names = calls.map(({ tool, toolCallId }) => `${quote(tool)} (${toolCallId})`).join(", ")
  return holdFor(task, [[task, `has calls that may have taken effect: ${names}`]])
}
