import type { RunStatus, Snapshot, TaskEntry } from "@effect-swarm/core"
import * as Format from "./Format.ts"
import { oneLine, toJson } from "./Screen.ts"

export const exitCodes: Record<RunStatus, number> = { completed: 0, running: 1, partial: 2, suspended: 3, cancelled: 4 }

export const headline = ({ run }: Snapshot): string =>
  oneLine(
    [`Run ${run.runId}: ${run.status}`, `Tasks: ${Format.counts(run.counts)}`, Format.spend(run.usage)]
      .flatMap((part) => (part === "" ? [] : `${part}.`))
      .join(" ")
  )

/** Text as it is, and any other value as JSON. */
export const valueOf = (value: unknown, indent?: number): string =>
  typeof value === "string" ? value : toJson(value, indent)

/** Indented, so that nobody's text can pass for the command's own. */
export const labelled = (label: string, value: unknown): string =>
  `${oneLine(label)}:\n${valueOf(value, 2).replace(/^(?=.)/gm, "  ")}`

const most = 20

const someOf = (entries: ReadonlyArray<TaskEntry>, what: string, describe: (entry: TaskEntry) => string) => [
  ...entries.slice(0, most).map(describe),
  ...(entries.length > most ? [`… and ${entries.length - most} more ${what}, which --json and "show" give.`] : [])
]

/** The outputs that no other task takes, and the failures. */
export const results = ({ tasks }: Snapshot): Array<string> => {
  const taken = new Set(
    tasks.flatMap(({ task }) => [...(task.dependsOn ?? []), ...(task.after ?? []), ...(task.afterTree ?? [])])
  )
  const trees = new Set(tasks.flatMap(({ task }) => task.afterTree ?? []))
  for (const { parentId, task } of tasks) {
    if (parentId === undefined) continue
    taken.add(parentId)
    if (trees.has(parentId)) trees.add(task.id)
  }
  const last = tasks.filter(({ result, task }) => result && !taken.has(task.id) && !trees.has(task.id))
  const failed = tasks.filter(({ status }) => status === "failed")
  return [
    ...someOf(last, "outputs", ({ result, task }) => labelled(task.id, result?.output)),
    ...someOf(failed, "failures", ({ error, task }) => labelled(`${task.id} failed`, error ? Format.error(error) : ""))
  ]
}
