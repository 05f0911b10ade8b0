import type { Fold } from "@effect-swarm/core"
import type { EventOf, Moment } from "./Journal.ts"
import { hasEnded } from "./Tasks.ts"

export type Origin = "reused" | "kept" | "edited" | "run again" | "carried on"

const endings = ["task.completed", "task.failed", "task.cancelled"]

/** What a fork has made of a task. One that had not begun in the original has no origin there. */
export const originOf = ({ eventsOf }: Moment, fork: EventOf<"run.forked">, task: Fold.Task): Origin | undefined => {
  const { copied = [], own = [] } = Object.groupBy(eventsOf(task.id), ({ sequence }) =>
    sequence < fork.sequence ? "copied" : "own"
  )
  const isEdit = ({ sequence, type }: (typeof own)[number]) =>
    type === "task.edited" || (type === "task.completed" && sequence < fork.sequence + (fork.together ?? 1))
  if (own.some(isEdit)) return "edited"
  if (own.length === 0 && hasEnded(task.status)) return task.status === "completed" ? "reused" : "kept"
  if (!copied.some(({ type }) => type === "task.started")) return undefined
  return copied.some(({ type }) => endings.includes(type)) ? "run again" : "carried on"
}
