import Queue from "tinyqueue"
import type { Event, EventOf } from "../domain/Event.ts"
import { quote } from "../domain/Limits.ts"
import { bindingOf, continuesOf, type Plan, type TaskStatus } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"

export type Phase =
  | { readonly status: "pending" | "cancelled" }
  | { readonly status: "running"; readonly start: number; readonly since: number }
  | { readonly status: "waiting"; readonly until: number; readonly error: TaskError }
  | { readonly status: "waiting"; readonly reason: string }
  | { readonly status: "suspended"; readonly error: TaskError | undefined }
  | { readonly status: "needs_reconciliation" | "failed"; readonly error: TaskError }
  | { readonly status: "blocked"; readonly dependency: string }
  | { readonly status: "completed"; readonly output: number }

export interface Task {
  readonly id: string
  /** The sequence of its first event, which is also its place in creation order. */
  readonly sequence: number
  /** The event whose body holds its prompt and its input. */
  content: number | undefined
  readonly plan: Plan
  readonly lane: Lane
  readonly parent: Task | undefined
  /** Whether it was spawned as part of its parent's end. */
  readonly followsParent: boolean
  /** Whether it still lacks the conversation that it continues from another run. */
  isHeir: boolean
  readonly depth: number
  children: Array<Task> | undefined
  phase: Phase
  attempt: number
  /** Whether its next start carries the same attempt on. */
  carriesOn: boolean
  elapsed: number
  firstStartedAt: number | undefined
  failures: number
  /** Crashes in a row with nothing journaled. */
  crashes: number
  /** The things that it still waits for before it may start. */
  unmet: number
  /** One while it is unfinished, plus one for each child whose tree is open. */
  open: number
  queued: boolean
}

/** The tasks of one binding and cohort. The top of `ready` is always pending; entries further down may be stale. */
export interface Lane {
  readonly binding: string
  readonly ready: Queue<Task>
  /** The live attempts of its binding, and of its cohort, counted together with their other lanes'. */
  readonly live: { readonly binding: Gauge; readonly cohort: Gauge }
}

interface Gauge {
  count: number
}

interface Timer {
  readonly task: Task
  readonly at: number
}

export interface State {
  readonly runId: string
  readonly byId: Map<string, Task>
  readonly unfinished: Set<Task>
  readonly counts: Record<TaskStatus, number>
  readonly lanes: Map<string, Lane>
  readonly liveByBinding: Map<string, Gauge>
  readonly liveByCohort: Map<string | undefined, Gauge>
  /** Who waits for an id: to complete, to end, or to end with all its descendants. */
  readonly waiters: Record<"success" | "end" | "tree", Map<string, Array<Task>>>
  /** Pending tasks that can never start, each with the dependency to blame. */
  readonly doomed: Map<Task, string>
  /** Pending tasks that wait for a conversation from another run. */
  readonly heirs: Set<Task>
  /** The top is always a task that still waits. */
  readonly timers: Queue<Timer>
  /** Why no runner can take a binding's tasks. */
  readonly stalls: Map<string, string>
  partial: boolean
}

export const initial = (runId: string): State => ({
  runId,
  byId: new Map(),
  unfinished: new Set(),
  counts: {
    pending: 0,
    running: 0,
    waiting: 0,
    suspended: 0,
    needs_reconciliation: 0,
    completed: 0,
    failed: 0,
    blocked: 0,
    cancelled: 0
  },
  lanes: new Map(),
  liveByBinding: new Map(),
  liveByCohort: new Map(),
  waiters: { success: new Map(), end: new Map(), tree: new Map() },
  doomed: new Map(),
  heirs: new Set(),
  timers: new Queue<Timer>([], (a, b) => a.at - b.at),
  stalls: new Map(),
  partial: false
})

export const startOrder = (a: Task, b: Task): number =>
  (b.plan.priority ?? 0) - (a.plan.priority ?? 0) || a.sequence - b.sequence

/** The id of the task in this same run whose conversation the plan continues. */
export const predecessorOf = (state: State, plan: Plan): string | undefined => {
  const continues = continuesOf(plan)
  return (continues?.runId ?? state.runId) === state.runId ? continues?.taskId : undefined
}

export const errorOf = ({ phase }: Task): TaskError | undefined => {
  if (phase.status !== "blocked") return "error" in phase ? phase.error : undefined
  return { _tag: "DependencyFailed", message: `It depends on ${quote(phase.dependency)}, which did not complete.` }
}

const pending: Phase = { status: "pending" }

const enqueue = (task: Task) => {
  if (task.unmet > 0 || task.queued || task.phase.status !== "pending") return
  task.queued = true
  task.lane.ready.push(task)
}

const satisfy = (task: Task) => {
  task.unmet--
  enqueue(task)
}

const doom = (state: State, task: Task, dependency: string) => {
  if (task.phase.status === "pending" && !state.doomed.has(task)) state.doomed.set(task, dependency)
}

const takeWaiters = (waiters: Map<string, Array<Task>>, id: string) => {
  const tasks = waiters.get(id)
  if (tasks) waiters.delete(id)
  return tasks ?? []
}

const waitFor = (waiters: Map<string, Array<Task>>, id: string, task: Task) => {
  task.unmet++
  if (!waiters.get(id)?.push(task)) waiters.set(id, [task])
}

const gaugeIn = <Name>(gauges: Map<Name, Gauge>, name: Name) => {
  const gauge = gauges.get(name) ?? { count: 0 }
  gauges.set(name, gauge)
  return gauge
}

const laneOf = (state: State, plan: Plan): Lane => {
  const [binding, cohort] = [bindingOf(plan), plan.cohort?.id]
  const name = cohort === undefined ? `=${binding}` : JSON.stringify([binding, cohort])
  const lane = state.lanes.get(name) ?? {
    binding,
    ready: new Queue<Task>([], startOrder),
    live: { binding: gaugeIn(state.liveByBinding, binding), cohort: gaugeIn(state.liveByCohort, cohort) }
  }
  state.lanes.set(name, lane)
  return lane
}

/** A dependency may come later in the same commit, so an unknown id is one to wait for. */
const link = (state: State, task: Task) => {
  const { byId, unfinished, waiters } = state
  const hasEnded = (id: string) => {
    const other = byId.get(id)
    return other !== undefined && !unfinished.has(other)
  }
  for (const id of task.plan.dependsOn ?? []) {
    if (byId.get(id)?.phase.status === "completed") continue
    waitFor(waiters.success, id, task)
    if (hasEnded(id)) doom(state, task, id)
  }
  for (const id of task.plan.after ?? []) if (!hasEnded(id)) waitFor(waiters.end, id, task)
  for (const id of task.plan.afterTree ?? []) if (byId.get(id)?.open !== 0) waitFor(waiters.tree, id, task)
  const predecessor = predecessorOf(state, task.plan)
  if (predecessor !== undefined) {
    if (!hasEnded(predecessor)) waitFor(waiters.end, predecessor, task)
  } else if (task.isHeir) {
    task.unmet++
    state.heirs.add(task)
  }
}

const create = (state: State, event: EventOf<"task.created" | "task.spawned">) => {
  const spawn = event.type === "task.spawned" ? event : undefined
  const parent = spawn && state.byId.get(spawn.parentId)
  const task: Task = {
    id: event.taskId,
    sequence: event.sequence,
    content: event.hasBody ? event.sequence : undefined,
    plan: event.task,
    lane: laneOf(state, event.task),
    parent,
    followsParent: spawn !== undefined && !spawn.midTask,
    isHeir: continuesOf(event.task) !== undefined && predecessorOf(state, event.task) === undefined,
    depth: parent ? parent.depth + (spawn?.continuation ? 0 : 1) : 0,
    children: undefined,
    phase: pending,
    attempt: 0,
    carriesOn: false,
    elapsed: 0,
    firstStartedAt: undefined,
    failures: 0,
    crashes: 0,
    unmet: 0,
    open: 1,
    queued: false
  }
  if (parent) {
    ;(parent.children ??= []).push(task)
    parent.open++
  }
  state.byId.set(task.id, task)
  state.unfinished.add(task)
  state.counts.pending++
  link(state, task)
  enqueue(task)
}

const enter = (state: State, task: Task, phase: Phase, now: number) => {
  const { lane, phase: before } = task
  task.phase = phase
  state.counts[before.status]--
  state.counts[phase.status]++
  const change = Number(phase.status === "running") - Number(before.status === "running")
  lane.live.binding.count += change
  lane.live.cohort.count += change
  // Rounding keeps it a small integer. A float would make V8 lay out every task anew.
  if (before.status === "running") task.elapsed += Math.round(now - before.since)
  for (let top = lane.ready.peek(); top && top.phase.status !== "pending"; top = lane.ready.peek()) {
    top.queued = false
    lane.ready.pop()
  }
  for (let top = state.timers.peek(); top && !("until" in top.task.phase); top = state.timers.peek()) state.timers.pop()
}

const finish = (state: State, task: Task, phase: Phase, now: number) => {
  enter(state, task, phase, now)
  state.unfinished.delete(task)
  state.doomed.delete(task)
  state.heirs.delete(task)
  const completed = phase.status === "completed"
  if (!completed && !task.plan.optional) state.partial = true
  for (const waiter of takeWaiters(state.waiters.success, task.id)) {
    if (completed) satisfy(waiter)
    else doom(state, waiter, task.id)
  }
  takeWaiters(state.waiters.end, task.id).forEach(satisfy)
  for (let node: Task | undefined = task; node && --node.open === 0; node = node.parent) {
    takeWaiters(state.waiters.tree, node.id).forEach(satisfy)
  }
}

/** Works out afresh who waits for whom, and what is ready. */
const relink = (state: State) => {
  const tasks = [...state.byId.values()]
  for (const each of [...Object.values(state.waiters), state.doomed, state.heirs]) each.clear()
  for (const { ready } of state.lanes.values()) while (ready.pop()) continue
  for (const task of tasks.toReversed()) {
    task.children = task.children?.filter(({ id }) => state.byId.has(id))
    task.open = Number(state.unfinished.has(task)) + (task.children?.filter(({ open }) => open > 0).length ?? 0)
  }
  for (const task of state.unfinished) {
    Object.assign(task, { unmet: 0, queued: false })
    if (task.phase.status === "pending") link(state, task)
    enqueue(task)
  }
  state.partial = tasks.some(
    (task) => !state.unfinished.has(task) && task.phase.status !== "completed" && !task.plan.optional
  )
}

const fork = (state: State, { dropped, reopened, timestamp }: EventOf<"run.forked">) => {
  for (const task of [...reopened, ...dropped].flatMap((id) => state.byId.get(id) ?? [])) {
    enter(state, task, pending, timestamp)
    Object.assign(task, { carriesOn: false, failures: 0, crashes: 0 })
    state.unfinished.add(task)
  }
  for (const task of dropped.flatMap((id) => state.byId.get(id) ?? [])) {
    state.byId.delete(task.id)
    state.unfinished.delete(task)
    state.counts.pending--
  }
  for (const task of state.unfinished) task.firstStartedAt = undefined
  state.stalls.clear()
  relink(state)
}

export const apply = (state: State, event: Event): void => {
  if (event.type === "task.created" || event.type === "task.spawned") return create(state, event)
  if (event.type === "run.forked") return fork(state, event)
  if (event.type === "binding.stalled") {
    return void (event.reason === undefined
      ? state.stalls.delete(event.binding)
      : state.stalls.set(event.binding, event.reason))
  }
  const task = "taskId" in event && event.taskId !== undefined ? state.byId.get(event.taskId) : undefined
  if (!task) return
  const now = event.timestamp
  switch (event.type) {
    case "task.started":
      task.attempt = event.attempt
      task.firstStartedAt ??= now
      if (!task.carriesOn) task.elapsed = 0
      return enter(state, task, { status: "running", start: event.sequence, since: now }, now)
    case "task.requeued": {
      const { crashes, elapsed } = task
      task.carriesOn = !["retry", "replay", "reconciled"].includes(event.reason)
      task.crashes = event.reason === "replay" ? crashes + 1 : 0
      enter(state, task, pending, now)
      // Nothing ran, so it neither ends a series of crashes nor uses up the timeout.
      if (event.reason === "unclaimed") Object.assign(task, { crashes, elapsed })
      return enqueue(task)
    }
    case "task.retrying":
      task.failures++
      enter(state, task, { status: "waiting", until: event.at, error: event.error }, now)
      return state.timers.push({ task, at: event.at })
    case "task.waiting":
      return enter(state, task, { status: "waiting", reason: event.reason }, now)
    case "task.edited":
      task.content = event.sequence
      return
    case "task.suspended":
      return enter(state, task, { status: "suspended", error: event.error }, now)
    case "task.interrupted":
      return enter(state, task, { status: "needs_reconciliation", error: event.error }, now)
    case "task.completed":
      return finish(state, task, { status: "completed", output: event.sequence }, now)
    case "task.failed":
      return finish(state, task, { status: "failed", error: event.error }, now)
    case "task.blocked":
      return finish(state, task, { status: "blocked", dependency: event.dependency }, now)
    case "task.cancelled":
      return finish(state, task, { status: "cancelled" }, now)
    case "agent.inherited":
      task.isHeir = false
      state.heirs.delete(task)
      return satisfy(task)
    case "model.replied":
    case "tool.finished":
      task.crashes = 0
  }
}
