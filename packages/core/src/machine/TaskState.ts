import Queue from "tinyqueue"
import { continuesOf, type Plan, type TaskStatus } from "../domain/Task.ts"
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
  lacksConversation: boolean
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
  /** The first attempt that needed a person's answer. */
  firstHeld: number | undefined
  /** Why it needed a person, or was to be tried again, until its next start. */
  setback: TaskError | undefined
  calledModel: boolean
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

export interface Gauge {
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
  readonly awaitingConversation: Set<Task>
  /** The top is always a task that still waits. */
  readonly timers: Queue<Timer>
  /** Why no runner can take a binding's tasks. */
  readonly stalls: Map<string, string>
  /** What each binding's tasks have spawned after calling a model. */
  readonly modelSpawns: Map<string, number>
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
  awaitingConversation: new Set(),
  timers: new Queue<Timer>([], (a, b) => a.at - b.at),
  stalls: new Map(),
  modelSpawns: new Map(),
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
