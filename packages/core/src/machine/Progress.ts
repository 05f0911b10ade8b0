import type { Draft } from "../domain/Event.ts"
import { holdsIn } from "./Board.ts"
import { released } from "./BoardRules.ts"
import { least } from "./Narrow.ts"
import type { Moment, State } from "./State.ts"
import { startOrder, type Task } from "./Tasks.ts"

/** Blocking and cancelling go in slices, so that a commit can close between two of them. */
const slice = 1000

const cancellations = ({ tasks }: State) => {
  const drafts: Array<Draft> = []
  for (const { id, phase } of tasks.unfinished) {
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
  const phase = tasks.byId.get(taskId)?.phase
  if (phase?.status !== "suspended" || phase.error) return [denial]
  return [denial, { event: { type: "task.requeued", taskId, reason: "answered" } }]
}

const nextToStart = ({ control, tasks }: State) => {
  if (tasks.counts.running >= control.rules.concurrency) return undefined
  let best: Task | undefined
  for (const lane of tasks.lanes.values()) {
    const task = lane.ready.peek()
    if (!task || lane.live.binding.count >= (control.bindings.get(lane.binding)?.concurrency ?? Infinity)) continue
    if (lane.live.cohort.count >= (task.plan.cohort?.concurrency ?? Infinity)) continue
    if (!best || startOrder(task, best) < 0) best = task
  }
  return best
}

/** Whether some task runs, could start, or waits for something that a driver watches. */
const hasWork = (state: State) =>
  state.tasks.counts.running > 0 || state.tasks.heirs.size > 0 || nextToStart(state) !== undefined

/** The next events that follow from the state alone. The driver applies them and asks again, until there are none. */
export const next = (state: State, { dispatch, now }: Moment): ReadonlyArray<Draft> => {
  const { board, control, tasks } = state
  if (control.status !== "running") return []
  if (board.forfeited.length > 0) return released(board.forfeited, "freed")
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
  const task = dispatch && now >= control.startAt ? nextToStart(state) : undefined
  if (task)
    return [{ event: { type: "task.started", taskId: task.id, attempt: task.attempt + (task.carriesOn ? 0 : 1) } }]
  return hasWork(state) || tasks.counts.waiting > 0 ? [] : [{ event: { type: "run.suspended" } }]
}

/** When time alone next changes something. */
export const nextTimer = ({ board, control, conversations, tasks }: State, now: number): number | undefined => {
  if (control.startAt > now) return control.startAt
  return [tasks.timers, conversations.expiries, board.expiries].map((queue) => queue.peek()?.at).reduce(least)
}

/** Whether nothing can happen before the next timer or request. */
export const isIdle = (state: State, now: number): boolean =>
  !state.control.cancelling && state.tasks.doomed.size === 0 && (state.control.startAt > now || !hasWork(state))
