import { Archive } from "../archive/Archive.ts"
import type { Event, EventOf } from "../domain/Event.ts"
import { bindingOf, continuesOf } from "../domain/Task.ts"
import { doomIfFailed, link, openLink, prepareRelease, release, relink, satisfy } from "./Dependencies.ts"
import * as Lanes from "./Lanes.ts"
import * as TaskCodec from "./TaskCodec.ts"
import {
  find,
  findAll,
  isWide,
  pending,
  type Phase,
  predecessorOf,
  State,
  Task,
  type Timer,
  touch
} from "./TaskState.ts"
import * as Tickets from "./Tickets.ts"

export * from "./TaskState.ts"

export const initial = (runId: string, archive = new Archive()): State => new State(runId, archive, TaskCodec.ended)

const adopt = (state: State, parent: Task, task: Task, { continuation }: EventOf<"task.spawned">) => {
  task.parentId = parent.id
  task.depth = parent.depth + (continuation ? 0 : 1)
  ;(parent.children ??= []).push(task.id)
  parent.open++
  touch(state, parent)
  const { binding } = parent.lane
  if (parent.calledModel && task.followsParent)
    state.modelSpawns.set(binding, (state.modelSpawns.get(binding) ?? 0) + 1)
}

const create = (state: State, event: EventOf<"task.created" | "task.spawned">) => {
  const { sequence, task: plan, taskId } = event
  const lane = Lanes.laneOf(state, bindingOf(plan), plan.cohort?.concurrency !== undefined)
  const task = new Task(taskId, sequence, plan, lane)
  task.content = event.hasBody ? sequence : undefined
  task.isEarly = plan.delay !== undefined
  task.lacksConversation = continuesOf(plan) !== undefined && predecessorOf(state, plan) === undefined
  if (event.type === "task.spawned") {
    const parent = find(state, event.parentId)
    task.followsParent = !event.midTask
    if (parent) adopt(state, parent, task, event)
  }
  state.unfinished.set(taskId, task)
  state.order.push(taskId)
  state.counts.pending++
  link(state, task)
  Lanes.enqueue(state, task)
}

const isSet = ({ at, task: { phase } }: Timer) => "until" in phase && phase.until === at

const enter = (state: State, task: Task, phase: Phase, now: number, lingered = 0) => {
  const before = task.phase
  task.phase = phase
  task.awaitedKey = undefined
  const isGoingOn = before.status !== "running" && (phase.status === "pending" || phase.status === "running")
  if (task.ticket) Tickets.set(state, task, isGoingOn ? task.ticket : undefined)
  if (task.isEarly) state.undelayed.delete(task)
  state.counts[before.status]--
  state.counts[phase.status]++
  Lanes.update(state, task, Number(phase.status === "running") - Number(before.status === "running"))
  // Rounding keeps it a small integer. A float would make V8 lay out every task anew.
  if (before.status === "running") task.elapsed += Math.max(0, Math.round(now - before.since) - lingered)
  for (let top = state.timers.peek(); top && !isSet(top); top = state.timers.peek()) state.timers.pop()
}

const finish = (state: State, task: Task, phase: Phase, now: number) => {
  enter(state, task, phase, now)
  task.unmet = 0
  state.unfinished.delete(task.id)
  state.ended.set(task.id, task)
  if (isWide(task.plan)) state.widePlans.set(task.id, task.plan)
  state.doomed.delete(task)
  state.awaitingConversation.delete(task)
  state.cancelling.delete(task.id)
  if (phase.status !== "completed" && !task.plan.optional) state.partial = true
  release(state, task)
}

const fork = (state: State, { dropped, reopened, timestamp }: EventOf<"run.forked">) => {
  for (const task of findAll(state, [...reopened, ...dropped])) {
    enter(state, task, pending, timestamp)
    Object.assign(task, {
      carriesOn: false,
      isCalled: false,
      failures: 0,
      crashes: 0,
      isEarly: task.attempt === 0 && task.plan.delay !== undefined
    })
    state.ended.delete(task.id)
    state.unfinished.set(task.id, task)
  }
  for (const id of dropped) if (state.unfinished.delete(id)) state.counts.pending--
  const kept = state.order.slice().filter((id) => find(state, id))
  state.order = state.newOrder()
  for (const id of kept) state.order.push(id)
  for (const task of state.unfinished.values()) {
    task.firstStartedAt = undefined
    task.firstHeld = task.phase.status === "needs_reconciliation" ? task.attempt : undefined
  }
  state.stalls.clear()
  state.cancelling.clear()
  state.modelSpawns.clear()
  relink(state)
}

/** Looks at the ended tasks that `apply` will. */
export const prepare = (state: State, event: Event): void => {
  if (event.type === "task.created" || event.type === "task.spawned") {
    const { after = [], afterTree = [], dependsOn = [] } = event.task
    findAll(state, dependsOn.concat(after, afterTree, "parentId" in event ? event.parentId : []))
    return void openLink(state, predecessorOf(state, event.task))
  }
  const task = "taskId" in event && event.taskId !== undefined ? find(state, event.taskId) : undefined
  if (task && event.type === "task.requeued" && task.unmet > 0) findAll(state, task.plan.dependsOn)
  if (task && /^task\.(completed|failed|blocked|cancelled)/.test(event.type)) prepareRelease(state, task)
}

export const apply = (state: State, event: Event): void => {
  if (event.type === "task.created" || event.type === "task.spawned") return create(state, event)
  if (event.type === "run.forked") return fork(state, event)
  if (event.type === "binding.stalled") {
    return void (event.reason === undefined
      ? state.stalls.delete(event.binding)
      : state.stalls.set(event.binding, event.reason))
  }
  const task = "taskId" in event && event.taskId !== undefined ? find(state, event.taskId) : undefined
  if (!task) return
  touch(state, task)
  const now = event.timestamp
  switch (event.type) {
    case "task.started":
      task.attempt = event.attempt
      task.firstStartedAt ??= now
      task.firstStart ||= event.sequence
      task.setback = undefined
      task.lacksPermit = event.awaitsPermit === true
      task.isCounted &&= task.carriesOn
      if (!task.carriesOn) task.elapsed = 0
      enter(state, task, { status: "running", start: event.sequence, since: now }, now)
      task.isCalled = false
      return
    case "permit.awaited":
      task.awaitedKey = event.key
      return
    case "permit.taken":
      task.isCounted ||= task.lacksPermit
      task.lacksPermit = false
      task.awaitedKey = undefined
      return
    case "task.requeued": {
      const { crashes, elapsed } = task
      task.carriesOn = !["delayed", "retry", "replay", "reconciled"].includes(event.reason)
      task.crashes = event.reason === "replay" ? crashes + 1 : 0
      if (event.reason === "reconciled") task.setback = undefined
      enter(state, task, pending, now, event.lingered)
      if (!task.queued) task.isCalled = task.ticket !== undefined
      // Nothing ran, so it neither ends a series of crashes nor uses up the timeout.
      if (event.reason === "unclaimed") Object.assign(task, { crashes, elapsed })
      doomIfFailed(state, task)
      return Lanes.enqueue(state, task)
    }
    case "task.retrying":
      task.failures++
      task.setback = event.error
      enter(state, task, { status: "waiting", until: event.at, error: event.error }, now)
      return state.timers.push({ task, at: event.at })
    case "task.delayed":
      enter(state, task, { status: "waiting", until: event.at }, now)
      task.isEarly = false
      return state.timers.push({ task, at: event.at })
    case "task.parked": {
      const { lingered, status, ticket } = event
      const phase: Phase = status === "waiting" ? { status, reason: undefined } : { status, error: undefined }
      enter(state, task, phase, now, lingered)
      return ticket && Tickets.set(state, task, ticket)
    }
    case "task.cancelling":
      return void state.cancelling.add(task.id)
    case "agent.reset":
      task.firstStart = 0
      return
    case "task.waiting":
      return enter(state, task, { status: "waiting", reason: event.reason }, now)
    case "task.edited":
      task.content = event.sequence
      return
    case "task.suspended":
      return enter(state, task, { status: "suspended", error: event.error }, now, event.lingered)
    case "task.interrupted":
      task.firstHeld ??= task.attempt
      task.setback = event.error
      return enter(state, task, { status: "needs_reconciliation", error: event.error }, now)
    case "task.completed":
      return finish(state, task, { status: "completed", output: event.sequence, forced: event.forced }, now)
    case "task.failed":
      return finish(state, task, { status: "failed", error: event.error }, now)
    case "task.blocked":
      return finish(state, task, { status: "blocked", dependency: event.dependency }, now)
    case "task.cancelled": {
      const wasCutOff =
        (task.phase.status === "running" && !task.lacksPermit) || task.phase.status === "needs_reconciliation"
      return finish(state, task, { status: "cancelled", wasCutOff }, now)
    }
    case "agent.inherited":
      task.lacksConversation = false
      state.awaitingConversation.delete(task)
      return satisfy(state, task)
    case "model.replied":
      task.calledModel = true
      task.crashes = 0
      return
    case "tool.finished":
    case "step.finished":
      task.crashes = 0
  }
}
