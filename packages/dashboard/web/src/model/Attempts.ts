import type { Fold, TaskStatus } from "@effect-swarm/core"
import type { Event, Moment } from "./Journal.ts"
import { linksOf } from "./Links.ts"
import { messageOf } from "./Remedies.ts"

/** A stretch of work, or of waiting for a person. `end` is absent while it lasts. */
export interface Span {
  readonly attempt: number
  readonly start: number
  end?: number
  /** How the work ended, or who it waits for. */
  status: TaskStatus
  readonly isWait: boolean
  error?: string | undefined
}

const outcomes: Partial<Record<Event["type"], TaskStatus>> = {
  "task.completed": "completed",
  "task.failed": "failed",
  "task.retrying": "failed",
  "task.cancelled": "cancelled",
  "task.interrupted": "needs_reconciliation",
  "task.suspended": "running",
  "task.waiting": "running",
  "task.requeued": "running"
}

/** One task's spans. An attempt has several if it was suspended or slept. */
export const spansOf = (events: ReadonlyArray<Event>): Array<Span> => {
  const spans: Array<Span> = []
  for (const event of events) {
    const { timestamp, type } = event
    const last = spans.at(-1)
    const outcome = outcomes[type]
    if (last && (outcome || type === "task.started") && last.end === undefined) {
      last.end = timestamp
      if (!last.isWait) last.status = outcome ?? "cancelled"
      if ("error" in event) last.error = event.error && messageOf(event.error)
    }
    const next = { attempt: last?.attempt ?? 0, start: timestamp, isWait: true }
    if (type === "task.started") spans.push({ ...next, attempt: event.attempt, status: "running", isWait: false })
    if (type === "task.suspended") spans.push({ ...next, status: "suspended" })
    if (type === "task.interrupted") spans.push({ ...next, status: "needs_reconciliation" })
  }
  return spans
}

/** The chain of tasks that the run's length comes from: the last to end, what it waited for longest, and so on. */
export const criticalPathOf = ({ eventsOf, tasks }: Moment): ReadonlySet<string> => {
  const links = linksOf(tasks)
  const endOf = ({ attempt, id, status }: Fold.Task) =>
    attempt === 0 ? 0 : status === "running" ? Infinity : (eventsOf(id).at(-1)?.sequence ?? 0)
  const lastOf = (candidates: Iterable<Fold.Task>) => {
    let [last, latest]: [Fold.Task | undefined, number] = [undefined, 0]
    for (const task of candidates) {
      const end = endOf(task)
      if (end > latest) [last, latest] = [task, end]
    }
    return last
  }
  const path = new Set<string>()
  let task = lastOf(tasks.values())
  while (task && !path.has(task.id)) {
    path.add(task.id)
    task = lastOf(links.get(task)?.map(({ from }) => from) ?? [])
  }
  return path
}
