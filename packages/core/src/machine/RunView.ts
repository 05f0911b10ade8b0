import type { Entry, Receipt } from "../domain/Attempt.ts"
import type { Claims } from "../domain/Board.ts"
import type { EventOf } from "../domain/Event.ts"
import type { Window } from "../domain/Policy.ts"
import type { RunStatus } from "../domain/Run.ts"
import type { Usage } from "../domain/Snapshot.ts"
import type { Plan, TaskStatus } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import { type Limit, type Spend, spendOf, toUsd } from "../domain/Usage.ts"
import * as Admission from "./Admission.ts"
import * as Board from "./Board.ts"
import { historyOf } from "./AttemptInput.ts"
import { isUncertain, receiptsOf } from "./Conversations.ts"
import type { Facet } from "./Facets.ts"
import { emptyTally, type Tally } from "./Ledger.ts"
import type { State } from "./State.ts"
import * as Tasks from "./Tasks.ts"

/** A tool call that someone must look at. `arguments` is the sequence of the event whose body holds them. */
export interface Call {
  readonly awaits: "approval" | "client" | "reconciliation"
  readonly toolCallId: string
  /** Set if it is not `toolCallId`. */
  readonly idempotencyKey: string | undefined
  readonly tool: string
  readonly arguments: number
  readonly expiresAt: number | undefined
}

/** A task without its content. `content` and `output` are the sequences of the events whose bodies hold that. */
export interface Task {
  readonly id: string
  readonly plan: Plan
  readonly status: TaskStatus
  readonly attempt: number
  readonly parentId: string | undefined
  readonly content: number | undefined
  readonly output: number | undefined
  /** Its agent had to answer because its steps ran out. */
  readonly forced: boolean
  /** Its model was sent less than the whole conversation. */
  readonly trimmed: boolean
  readonly error: TaskError | undefined
  readonly retryAt: number | undefined
  readonly waitingFor: string | undefined
  readonly usage: Usage | undefined
  /** In call order. */
  readonly calls: ReadonlyArray<Call>
}

/** A limit now in force: a shared one with its `key`, or else the run's own. */
export interface Budget {
  readonly key?: string
  readonly window?: Window | undefined
  readonly limit: Partial<Spend>
}

/** A run as its events so far leave it, without their bodies. It is live: later events change what it gives. */
export interface Run {
  /** The last event's. */
  readonly sequence: number
  readonly status: RunStatus
  readonly definition: string
  readonly version: string
  readonly createdAt: number
  readonly updatedAt: number
  readonly forkedFrom: string | undefined
  readonly concurrency: number
  readonly counts: Readonly<Record<TaskStatus, number>>
  readonly task: (id: string) => Task | undefined
  /** In creation order. */
  readonly tasks: () => Array<Task>
  /** The events that make up an agent's conversation, with those that it continues. */
  readonly conversation: (taskId: string) => ReadonlyArray<Entry>
  /** Whether the agent has messages that it has not read. */
  readonly hasMessages: (taskId: string) => boolean
  readonly usage: () => Usage
  readonly usageByModel: () => Record<string, Usage>
  readonly budgets: () => Array<Budget>
  /** The limit now in force for one task. */
  readonly budgetOf: (taskId: string) => Partial<Spend>
  readonly channels: () => Array<string>
  /** Oldest first. */
  readonly notes: (channel: string) => ReadonlyArray<EventOf<"channel.posted">>
  readonly claims: (channel: string) => Claims
  readonly holders: (channel: string, key: string) => Array<string>
  readonly keysHeldBy: (channel: string, holder: string) => Array<string>
  /** An added facet's state, if the run has the facet and this reader was given it. */
  readonly facet: <S>(facet: Facet<S>) => S | undefined
}

const usageOf = ({ held, spent, tokens, unknown, unpricedCalls }: Tally = emptyTally()): Usage => ({
  ...spendOf(spent),
  ...tokens,
  held: spendOf(held),
  unknown: spendOf(unknown),
  unpricedCalls
})

const callOf = ({ tasks }: State, task: Tasks.Task, receipt: Receipt): Array<Call> => {
  const { dispatch, stage, tool, toolCallId } = receipt
  const { status } = task.phase
  const isOpen = isUncertain(receipt)
    ? status !== "running" && status !== "completed"
    : tasks.unfinished.has(task) && (stage._tag === "AwaitingApproval" || stage._tag === "AwaitingClient")
  if (!isOpen || !("sequence" in stage)) return []
  const call = {
    toolCallId,
    idempotencyKey: dispatch?.idempotencyKey,
    tool,
    arguments: stage.sequence,
    expiresAt: undefined
  }
  if (stage._tag === "AwaitingApproval") return [{ ...call, awaits: "approval", expiresAt: stage.expiresAt }]
  return [{ ...call, awaits: stage._tag === "AwaitingClient" ? "client" : "reconciliation" }]
}

const none: ReadonlyArray<Call> = []

export const taskOf = (state: State, task: Tasks.Task): Task => {
  const { id, phase } = task
  const tally = state.ledger.byTask.get(id)
  return {
    id,
    plan: task.plan,
    status: phase.status,
    attempt: task.attempt,
    parentId: task.parent?.id,
    content: task.content,
    output: phase.status === "completed" ? phase.output : undefined,
    forced: phase.status === "completed" && phase.forced === true,
    trimmed: state.conversations.byTask.get(id)?.trimmed ?? false,
    error: Tasks.errorOf(task),
    retryAt: "until" in phase ? phase.until : undefined,
    waitingFor:
      "reason" in phase
        ? phase.reason
        : task.queued && phase.status === "pending"
          ? state.tasks.stalls.get(task.lane.binding)
          : undefined,
    usage: tally && usageOf(tally),
    calls: state.conversations.byTask.has(id)
      ? receiptsOf(state.conversations, id)
          .flatMap((receipt) => callOf(state, task, receipt))
          .toSorted((a, b) => (a.toolCallId < b.toolCallId ? -1 : 1))
      : none
  }
}

const showLimit = ({ modelCalls, nanoUsd, tokens }: Limit): Partial<Spend> => ({
  ...(nanoUsd !== undefined && { usd: toUsd(nanoUsd) }),
  ...(tokens !== undefined && { tokens }),
  ...(modelCalls !== undefined && { modelCalls })
})

export class RunView implements Run {
  readonly #state: () => State

  constructor(state: () => State) {
    this.#state = state
  }

  get sequence() {
    return this.#state().sequence
  }
  get status() {
    return this.#state().control.status
  }
  get definition() {
    return this.#state().control.definition
  }
  get version() {
    return this.#state().control.version
  }
  get createdAt() {
    return this.#state().control.createdAt
  }
  get updatedAt() {
    return this.#state().control.updatedAt
  }
  get forkedFrom() {
    return this.#state().control.forkedFrom
  }
  get concurrency() {
    return this.#state().control.rules.concurrency
  }
  get counts() {
    return this.#state().tasks.counts
  }

  task(id: string) {
    const task = this.#state().tasks.byId.get(id)
    return task && taskOf(this.#state(), task)
  }

  tasks() {
    const state = this.#state()
    return Array.from(state.tasks.byId.values(), (task) => taskOf(state, task))
  }

  conversation(taskId: string) {
    const task = this.#state().tasks.byId.get(taskId)
    return task ? historyOf(this.#state(), task, true) : []
  }

  hasMessages(taskId: string) {
    return Boolean(this.#state().conversations.byTask.get(taskId)?.unread.length)
  }

  usage() {
    return usageOf(this.#state().ledger.run)
  }

  usageByModel() {
    return Object.fromEntries([...this.#state().ledger.byModel].map(([model, tally]) => [model, usageOf(tally)]))
  }

  budgets() {
    const state = this.#state()
    const shared = Admission.sharedBudgets(state).map(({ key, limit, window }) => ({
      key,
      window,
      limit: showLimit(limit)
    }))
    return [{ limit: showLimit(Admission.limitOf(state, {})) }, ...shared]
  }

  budgetOf(taskId: string) {
    return showLimit(Admission.limitOf(this.#state(), { taskId }))
  }

  channels() {
    return [...this.#state().board.channels.keys()]
  }

  notes(channel: string) {
    return Board.channelOf(this.#state().board, channel).notes
  }

  claims(channel: string) {
    return Board.claimsOf(this.#state().board, channel)
  }

  holders(channel: string, key: string) {
    return [...(this.#state().board.channels.get(channel)?.held.get(key)?.keys() ?? [])]
  }

  keysHeldBy(channel: string, holder: string) {
    return [...(this.#state().board.channels.get(channel)?.keysByHolder.get(holder) ?? [])]
  }

  facet<S>({ name }: Facet<S>) {
    // A facet's state is whatever its own `initial` made.
    return this.#state().facets.active.find(({ facet }) => facet.name === name)?.state as S | undefined
  }
}
