import type { Fold } from "@effect-swarm/core"
import { lengthOf, type Stretch } from "./Gaps.ts"
import { taskIdOf } from "./Journal.ts"
import { type Course, type Kind, ownSpans, readinessOf, type Span } from "./Spans.ts"
import { hasEnded, isWaiting, needsPerson } from "./Tasks.ts"

export interface Leg extends Stretch {
  readonly kind: Kind
}

/** Its legs cover the run's whole time, with no overlap. */
export interface CriticalPath {
  readonly tasks: ReadonlySet<string>
  readonly legs: ReadonlyArray<Leg>
}

/** What the run waits for now, or else the task that ended last. */
const lastOf = (course: Course) => {
  const { eventsOf, tasks } = course.moment
  const rankOf = (task: Fold.Task) => {
    if (task.status === "running") return 4
    if (needsPerson(task) || isWaiting(task) || task.retryAt !== undefined) return 3
    if (task.status === "pending") return readinessOf(course, task) ? 2 : 0
    return hasEnded(task.status) && task.attempt === 0 ? 0 : 1
  }
  let [last, best, latest]: [Fold.Task | undefined, number, number] = [undefined, -1, 0]
  for (const task of tasks.values()) {
    const [rank, end] = [rankOf(task), eventsOf(task.id).at(-1)?.sequence ?? 0]
    if (rank > best || (rank === best && end > latest)) [last, best, latest] = [task, rank, end]
  }
  return last
}

/** The task whose work woke a sleeper. What wakes one is in the same commit. */
const wakerOf = (course: Course, { endedBy }: Span, passed: ReadonlySet<string>) => {
  const { event, tasks } = course.moment
  for (let each = endedBy; each && each.timestamp === endedBy?.timestamp; each = event(each.sequence - 1)) {
    const { timestamp } = each
    const task = tasks.get(taskIdOf(each) ?? "")
    if (!task || passed.has(task.id)) continue
    if (ownSpans(course, task).some(({ end, kind, start }) => kind === "work" && start < timestamp && timestamp <= end))
      return task
  }
  return undefined
}

/** Goes back from the run's end through each task's spans, and from its start to what it had waited for last. */
export const criticalPathOf = (course: Course): CriticalPath => {
  const { run, tasks: all } = course.moment
  const tasks = new Set<string>()
  const legs: Array<Leg> = []
  let time = course.now
  /** Those that the path has come through at this very time, so that it cannot go round. */
  const passed = new Set<string>()
  const goBack = (kind: Kind, start: number) => {
    if (start >= time) return
    legs.push({ kind, start, end: time })
    time = start
    passed.clear()
  }

  const through = (task: Fold.Task) => {
    tasks.add(task.id)
    for (const span of ownSpans(course, task).toReversed()) {
      passed.add(task.id)
      const waker = span.kind === "sleep" && span.end === time && wakerOf(course, span, passed)
      if (waker) return waker
      goBack("sleep", span.end)
      goBack(span.kind, span.start)
    }
    passed.add(task.id)
    return all.get(readinessOf(course, task)?.cause ?? "")
  }
  for (let task = lastOf(course); task && !passed.has(task.id);) task = through(task)
  goBack("sleep", run.createdAt)
  return { tasks, legs: legs.toReversed() }
}

/** The tasks that worked longest while the path waited for a slot, with how long. */
export const slotHoldersOf = (course: Course, { legs }: CriticalPath) => {
  const waits = legs.filter(({ kind }) => kind === "slot")
  const during = (work: Stretch) =>
    waits.flatMap(({ end, start }) =>
      end > work.start && start < work.end ? { start: Math.max(start, work.start), end: Math.min(end, work.end) } : []
    )
  const heldBy = (task: Fold.Task) =>
    lengthOf(ownSpans(course, task).flatMap((span) => (span.kind === "work" ? during(span) : [])))
  return (waits.length === 0 ? [] : [...course.moment.tasks.values()])
    .map((task) => ({ id: task.id, held: heldBy(task) }))
    .filter(({ held }) => held > 0)
    .toSorted((a, b) => b.held - a.held)
    .slice(0, 5)
}
