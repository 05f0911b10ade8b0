import type { Child, TaskEntry, TaskError } from "@effect-swarm/core"
import { billOf } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Format from "../terminal/Format.ts"
import * as Spending from "./Spending.ts"

export const marked = (label: string, result: TaskEntry["result"]): string =>
  result?.forced ? `${label} (forced)` : label

const detailOf = (entry: TaskEntry) => {
  const { error, result, waitingFor } = entry
  if (waitingFor && !error) return Format.waiting(entry)
  return Format.brief(result ? Format.valueOf(result.output) : error ? Format.error(error) : "")
}

export const table = (tasks: ReadonlyArray<TaskEntry>) => {
  const rows = tasks.map((entry) => {
    const { attempt, result, status, task } = entry
    return [
      task.id,
      "agent" in task ? task.agent : task.reducer,
      marked(status, result),
      String(attempt),
      detailOf(entry)
    ]
  })
  return Format.table([["TASK", "BINDING", "STATUS", "ATTEMPT", "RESULT"], ...rows])
}

const mostChildren = 20

/** Those that have not completed come first. It starts with a blank line. */
export const childTable = (children: ReadonlyArray<Child & { readonly taskId: string }>): Array<string> => {
  if (children.length === 0) return []
  const shown = Arr.partition(children, ({ status }) => status === "completed")
    .flat()
    .slice(0, mostChildren)
  const rows = shown.map(({ definition, name, runId, status, taskId }) => [runId, definition, status, taskId, name])
  const rest = children.length - shown.length
  return [
    "",
    ...Format.table([["CHILD", "DEFINITION", "STATUS", "TASK", "NAME"], ...rows]),
    ...(rest > 0 ? [`… and ${Format.number(rest)} more children, which --json gives.`] : [])
  ]
}

const causesOf = (error: TaskError | undefined): Array<string> =>
  error ? [Format.error(error), ...(error.stack?.match(/^ +at .*/gm) ?? []), ...causesOf(error.cause)] : []

export const describe = (entry: TaskEntry, isDriven: boolean) => {
  const { attempt, children, error, result, status, task, trimmed, usage, waitingFor } = entry
  return [
    Format.labelled("Task", task),
    Format.labelled("Status", `${status}, attempt ${attempt}`),
    ...(waitingFor ? [Format.labelled("Waiting", Format.waiting(entry))] : []),
    ...(usage ? [Format.labelled("Spent", Spending.describe(billOf([usage], isDriven)))] : []),
    ...(result ? [Format.labelled(marked("Output", result), result.output)] : []),
    ...(trimmed ? [Format.labelled("Trimmed", "Its model was sent less than the whole conversation.")] : []),
    ...(error ? [Format.labelled("Error", causesOf(error).join("\n"))] : []),
    ...childTable(children?.map((child) => ({ ...child, taskId: task.id })) ?? [])
  ]
}
