// What the fold knows of the tasks that wait for a limit. The lines themselves are the `PermitStore`'s.
import type { Awaited } from "../domain/Permit.ts"
import { quote } from "../text/Format.ts"
import type { State, Task } from "./TaskState.ts"

/** Follows a change of the task's phase or ticket. */
export const set = ({ inCommonLine, tickets }: State, task: Task, ticket: Awaited | undefined): void => {
  const { binding } = task.lane
  if (task.ticket) tickets.delete(task.ticket.id)
  task.ticket = ticket
  if (ticket) tickets.set(ticket.id, task)
  const line = inCommonLine.get(binding) ?? new Set<Task>()
  if (ticket?.isCommon && task.phase.status === "waiting") line.add(task)
  else line.delete(task)
  if (line.size > 0) inCommonLine.set(binding, line)
  else inCommonLine.delete(binding)
}

/**
 * The key that keeps a task from its first start, if `most` of its binding's tasks wait for it already. Otherwise a whole
 * batch would start, and each of its agents would wait for all the others between two steps.
 */
export const keyAhead = ({ inCommonLine }: State, { attempt, lane }: Task, most: number): string | undefined => {
  const line = attempt === 0 ? inCommonLine.get(lane.binding) : undefined
  return line && line.size >= most ? line.values().next().value?.ticket?.key : undefined
}

export const describe = (key: string): string => `the limit ${quote(key)}`
