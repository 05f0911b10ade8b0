import Queue from "tinyqueue"
import type { Event, EventOf } from "../domain/Event.ts"
import { bindingOf, type Plan } from "../domain/Task.ts"
import { doomIfFailed, enqueue, link, release, relink, satisfy } from "./Dependencies.ts"
import { type Gauge, type Lane, pending, type Phase, startOrder, type State, Task } from "./TaskState.ts"

export * from "./TaskState.ts"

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

const create = (state: State, event: EventOf<"task.created" | "task.spawned">) => {
  const parent = event.type === "task.spawned" ? state.byId.get(event.parentId) : undefined
  const task = new Task(state, event, laneOf(state, event.task), parent)
  if (parent) {
    ;(parent.children ??= []).push(task)
    parent.open++
    const { binding } = parent.lane
    if (parent.calledModel && task.followsParent)
      state.modelSpawns.set(binding, (state.modelSpawns.get(binding) ?? 0) + 1)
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
  if (task.plan.cohort?.concurrency !== undefined) state.liveInCohorts += change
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
  state.awaitingConversation.delete(task)
  if (phase.status !== "completed" && !task.plan.optional) state.partial = true
  release(state, task)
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
  for (const task of state.unfinished) {
    task.firstStartedAt = undefined
    task.firstHeld = task.phase.status === "needs_reconciliation" ? task.attempt : undefined
  }
  state.stalls.clear()
  state.modelSpawns.clear()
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
      task.setback = undefined
      if (!task.carriesOn) task.elapsed = 0
      return enter(state, task, { status: "running", start: event.sequence, since: now }, now)
    case "task.requeued": {
      const { crashes, elapsed } = task
      task.carriesOn = !["retry", "replay", "reconciled"].includes(event.reason)
      task.crashes = event.reason === "replay" ? crashes + 1 : 0
      if (event.reason === "reconciled") task.setback = undefined
      enter(state, task, pending, now)
      // Nothing ran, so it neither ends a series of crashes nor uses up the timeout.
      if (event.reason === "unclaimed") Object.assign(task, { crashes, elapsed })
      doomIfFailed(state, task)
      return enqueue(task)
    }
    case "task.retrying":
      task.failures++
      task.setback = event.error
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
      const wasCutOff = task.phase.status === "running" || task.phase.status === "needs_reconciliation"
      return finish(state, task, { status: "cancelled", wasCutOff }, now)
    }
    case "agent.inherited":
      task.lacksConversation = false
      state.awaitingConversation.delete(task)
      return satisfy(task)
    case "model.replied":
      task.calledModel = true
      task.crashes = 0
      return
    case "tool.finished":
      task.crashes = 0
  }
}
