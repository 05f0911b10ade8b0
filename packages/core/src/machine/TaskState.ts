import Queue from "tinyqueue"
import type { EventOf } from "../domain/Event.ts"
import { continuesOf, type Plan, type TaskStatus, taskStatuses } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import { quote } from "../text/Format.ts"

export type Phase =
  | { readonly status: "pending" }
  | { readonly status: "cancelled"; readonly wasCutOff: boolean }
  | { readonly status: "running"; readonly start: number; readonly since: number }
  | { readonly status: "waiting"; readonly until: number; readonly error: TaskError }
  | { readonly status: "waiting"; readonly reason: string }
  | { readonly status: "suspended"; readonly error: TaskError | undefined }
  | { readonly status: "needs_reconciliation" | "failed"; readonly error: TaskError }
  | { readonly status: "blocked"; readonly dependency: string }
  | { readonly status: "completed"; readonly output: number; readonly forced: boolean | undefined }

export const pending: Phase = { status: "pending" }

export class Task {
  readonly id: string
  /** The sequence of its first event, which is also its place in creation order. */
  readonly sequence: number
  /** The event whose body holds its prompt and its input. */
  content: number | undefined
  readonly plan: Plan
  /** Whether it was spawned as part of its parent's end. */
  readonly followsParent: boolean
  /** Whether it still lacks the conversation that it continues from another run. */
  lacksConversation: boolean
  /** The task that it continues, if that had not ended when it did. */
  leftOpen: string | undefined = undefined
  readonly depth: number
  children: Array<Task> | undefined
  phase: Phase = pending
  attempt = 0
  /** Whether its next start carries the same attempt on. */
  carriesOn = false
  elapsed = 0
  firstStartedAt: number | undefined
  failures = 0
  /** Crashes in a row with nothing journaled. */
  crashes = 0
  /** The first attempt that needed a person's answer. */
  firstHeld: number | undefined
  /** Why it needed a person, or was to be tried again, until its next start. */
  setback: TaskError | undefined
  calledModel = false
  /** The things that it still waits for before it may start. */
  unmet = 0
  /** One while it is unfinished, plus one for each child whose tree is open. */
  open = 1
  queued = false

  constructor(
    state: State,
    event: EventOf<"task.created" | "task.spawned">,
    readonly lane: Lane,
    readonly parent: Task | undefined
  ) {
    const spawn = event.type === "task.spawned" ? event : undefined
    this.id = event.taskId
    this.sequence = event.sequence
    this.content = event.hasBody ? event.sequence : undefined
    this.plan = event.task
    this.followsParent = spawn !== undefined && !spawn.midTask
    this.lacksConversation = continuesOf(event.task) !== undefined && predecessorOf(state, event.task) === undefined
    this.depth = parent ? parent.depth + (spawn?.continuation ? 0 : 1) : 0
  }
}

/** The tasks of one binding and cohort. The top of `ready` is always pending; entries further down may be stale. */
export interface Lane {
  readonly binding: string
  readonly ready: Queue<Task>
  /** The live attempts of its binding, and of its cohort, counted together with their other lanes'. */
  readonly live: { readonly binding: Gauge; readonly cohort: Gauge }
}

export interface Gauge {
  count: number
}

interface Timer {
  readonly task: Task
  readonly at: number
}

export class State {
  readonly byId = new Map<string, Task>()
  readonly unfinished = new Set<Task>()
  readonly counts = Object.fromEntries(taskStatuses.map((status) => [status, 0])) as Record<TaskStatus, number>
  readonly lanes = new Map<string, Lane>()
  readonly liveByBinding = new Map<string, Gauge>()
  readonly liveByCohort = new Map<string | undefined, Gauge>()
  /** The live attempts that a cohort's `concurrency` bounds, which the run's default leaves out. */
  liveInCohorts = 0
  /** Who waits for an id: to complete, to end, or to end with all its descendants. */
  readonly waiters: Record<"success" | "end" | "tree", Map<string, Array<Task>>> = {
    success: new Map(),
    end: new Map(),
    tree: new Map()
  }
  /** Pending tasks that can never start, each with the dependency to blame. */
  readonly doomed = new Map<Task, string>()
  /** Pending tasks that wait for a conversation from another run. */
  readonly awaitingConversation = new Set<Task>()
  /** The top is always a task that still waits. */
  readonly timers = new Queue<Timer>([], (a, b) => a.at - b.at)
  /** Why no runner can take a binding's tasks. */
  readonly stalls = new Map<string, string>()
  /** What each binding's tasks have spawned after calling a model. */
  readonly modelSpawns = new Map<string, number>()
  partial = false

  constructor(readonly runId: string) {}
}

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
