import type { Reply } from "../domain/Command.ts"
import { pastDeadline } from "../domain/TaskErrors.ts"
import { quote } from "../text/Format.ts"
import { deadlineOf, policyOf } from "./AttemptInput.ts"
import type { State } from "./State.ts"
import type { Task } from "./Tasks.ts"

/** An attempt applies the policy that it started with, so this says whether that may be out of date. */
export const isOutdated = ({ control }: State, { phase }: Task): boolean =>
  phase.status === "running" && control.tightenedAt > phase.start

/** Refuses a call from the deadline on. The attempt's own timer may fire later, as in a process that has stalled. */
export const overdue = (state: State, task: Task, now: number): Reply | undefined => {
  const deadline = deadlineOf(state, task)
  if (deadline === undefined || now < deadline) return undefined
  return { _tag: "Forbidden", ...pastDeadline(deadline) }
}

/** Judges a nested agent's call by today's policy. Its attempt can't stop and start again to learn it, as an agent can. */
export const forbid = (state: State, task: Task, kind: "models" | "tools", name: string): Reply | undefined => {
  if (!isOutdated(state, task)) return undefined
  const { policy } = policyOf(state, task)
  const isGated = kind === "tools" && policy.needsApproval?.includes(name)
  if (!isGated && policy[kind]?.includes(name) !== false) return undefined
  return { _tag: "Forbidden", message: `The policy no longer allows this call of ${quote(name)}.` }
}
