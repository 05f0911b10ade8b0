import type { Draft } from "../domain/Event.ts"
import { defaultConcurrency } from "../domain/Limits.ts"
import { holdsIn } from "./Board.ts"
import { released } from "./BoardRules.ts"
import * as Facets from "./Facets.ts"
import { least } from "./Narrow.ts"
import type { Moment, State } from "./State.ts"
import { find, hasEnded, startOrder, type Task } from "./Tasks.ts"

/** Blocking and cancelling go in slices, so that a commit can close between two of them. */
const slice = 1000

const cancellations = ({ tasks }: State) => {
  const drafts: Array<Draft> = []
  for (const { id, phase } of tasks.unfinished.values()) {
    // A running task is cancelled when its attempt has stopped.
    if (phase.status !== "running" && drafts.push({ event: { type: "task.cancelled", taskId: id } }) === slice) break
  }
  return drafts
}

const blockings = ({ tasks }: State) => {
  const drafts: Array<Draft> = []
  for (const [{ id }, dependency] of tasks.doomed) {
    if (drafts.push({ event: { type: "task.blocked", taskId: id, dependency } }) === slice) break
  }
  return drafts
}

/** The events of the earliest timer, if it is due. */
export const dueTimer = ({ board, conversations, tasks }: State, now: number): ReadonlyArray<Draft> => {
  const hold = board.expiries.peek()
  if (hold && hold.at <= now) return released([hold], "expired")
  const retry = tasks.timers.peek()
  if (retry && retry.at <= now) return [{ event: { type: "task.requeued", taskId: retry.task.id, reason: "retry" } }]
  const expiry = conversations.expiries.peek()
  if (!expiry || expiry.at > now) return []
  const { taskId, toolCallId } = expiry
  const reason = "Nobody answered in time."
  const denial: Draft = {
    event: { type: "approval.answered", taskId, toolCallId, approved: false, reason, expired: true }
  }
  const phase = tasks.unfinished.get(taskId)?.phase
  if (phase?.status !== "suspended" || phase.error) return [denial]
  return [denial, { event: { type: "task.requeued", taskId, reason: "answered" } }]
}

/** The most live attempts now. The default leaves out those that their cohort bounds. */
export const concurrencyOf = ({ control, tasks }: State): number =>
  control.rules.concurrency ?? defaultConcurrency + tasks.liveInCohorts

const nextToStart = (state: State, availability?: Moment["availability"]) => {
  const { control, tasks } = state
  if (control.rules.concurrency !== undefined && tasks.counts.running >= control.rules.concurrency) return undefined
  const isDefaultReached = control.rules.concurrency === undefined && tasks.counts.running >= concurrencyOf(state)
  let best: Task | undefined
  for (const lane of tasks.lanes.values()) {
    const task = lane.ready.peek()
    if (!task || lane.live.count >= (control.bindings.get(lane.binding)?.concurrency ?? Infinity)) continue
    if (isDefaultReached && !lane.isBounded) continue
    if ((!best || startOrder(task, best) < 0) && (availability?.(lane.binding) ?? true) === true) best = task
  }
  return best
}

/** Journals each change in why a binding's ready tasks have no runner, so that any process can tell. */
const stalling = ({ tasks }: State, availability: Moment["availability"]): Array<Draft> | undefined => {
  for (const { binding, ready } of tasks.lanes.values()) {
    if (ready.length === 0 && !tasks.stalls.has(binding)) continue
    const answer = availability?.(binding)
    const reason = typeof answer === "string" ? answer : undefined
    if (reason !== tasks.stalls.get(binding)) return [{ event: { type: "binding.stalled", binding, reason } }]
  }
  return undefined
}

/** In a fork, a task may wait for one that failed meanwhile, or that was dropped and never spawned again. */
const stranded = ({ tasks }: State): Array<Draft> =>
  [...tasks.waiters.success, ...tasks.waiters.end, ...tasks.waiters.tree]
    .flatMap(([dependency, waiters]) => {
      const awaited = find(tasks, dependency)
      const task = awaited?.open ? undefined : waiters.find((waiter) => !hasEnded(waiter))
      return task ? [{ event: { type: "task.blocked", taskId: task.id, dependency } } as const] : []
    })
    .slice(0, 1)

/** Whether some task runs, could start, or waits for something that a driver watches. */
const hasWork = (state: State) =>
  state.tasks.counts.running > 0 || state.tasks.awaitingConversation.size > 0 || nextToStart(state) !== undefined

/** The next events that follow from the state alone. The driver applies them and asks again, until there are none. */
export const next = (state: State, { availability, dispatch, now }: Moment): ReadonlyArray<Draft> => {
  const { board, control, tasks } = state
  if (control.status !== "running") return []
  if (board.forfeited.length > 0) return released(board.forfeited, "freed")
  const added = control.cancelling ? undefined : Facets.next(state, now)
  if (added) return added
  if (tasks.unfinished.size === 0) {
    const holds = [...board.channels.keys()].flatMap((channel) => holdsIn(board, channel))
    if (holds.length > 0) return released(holds, "freed")
    const status = control.cancelling ? "cancelled" : tasks.partial ? "partial" : "completed"
    return [{ event: { type: "run.settled", status } }]
  }
  if (control.cancelling) return cancellations(state)
  if (tasks.doomed.size > 0) return blockings(state)
  const timer = dueTimer(state, now)
  if (timer.length > 0) return timer
  const stall = dispatch && (availability || tasks.stalls.size > 0) && stalling(state, availability)
  if (stall) return stall
  const task = dispatch && now >= control.startAt ? nextToStart(state, availability) : undefined
  if (task)
    return [{ event: { type: "task.started", taskId: task.id, attempt: task.attempt + (task.carriesOn ? 0 : 1) } }]
  if (hasWork(state) || tasks.timers.length > 0 || Facets.wakeAt(state) !== undefined) return []
  return tasks.counts.pending === tasks.unfinished.size ? stranded(state) : [{ event: { type: "run.suspended" } }]
}

/** When time alone next changes something. `Infinity` means never, and that the run still counts as running. */
export const nextTimer = (state: State, now: number): number | undefined => {
  const { board, control, conversations, tasks } = state
  if (control.startAt > now) return control.startAt
  return [tasks.timers, conversations.expiries, board.expiries]
    .map((queue) => queue.peek()?.at)
    .reduce(least, Facets.wakeAt(state))
}

/** Whether nothing can happen before the next timer or request. */
export const isIdle = (state: State, now: number): boolean =>
  !state.control.cancelling &&
  state.tasks.doomed.size + state.facets.missing.length === 0 &&
  (state.control.startAt > now || !hasWork(state))

/** Whether the run does nothing but wait: for a timer, a request, a runner or another run's task. */
export const isWaiting = (state: State, now: number): boolean =>
  isIdle(state, now) ||
  (state.tasks.counts.running === 0 &&
    !state.control.cancelling &&
    nextToStart(state, (binding) => !state.tasks.stalls.has(binding)) === undefined)
