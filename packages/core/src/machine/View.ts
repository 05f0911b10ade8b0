import type { Receipt } from "../domain/Attempt.ts"
import type { CallView, RunView, TaskView } from "../domain/RunView.ts"
import type { Usage } from "../domain/Snapshot.ts"
import { type Limit, type Spend, spendOf, toUsd } from "../domain/Usage.ts"
import * as Admission from "./Admission.ts"
import { historyOf } from "./AttemptInput.ts"
import * as Board from "./Board.ts"
import { isUncertain, receiptsOf } from "./Conversations.ts"
import { emptyTally, type Tally } from "./Ledger.ts"
import { mayHaveTakenEffect } from "./Repeats.ts"
import type { State } from "./State.ts"
import * as Tasks from "./Tasks.ts"

const usageOf = ({ held, spent, tokens, unknown, unpricedCalls }: Tally = emptyTally()): Usage => ({
  ...spendOf(spent),
  ...tokens,
  held: spendOf(held),
  unknown: spendOf(unknown),
  unpricedCalls
})

const callOf = ({ tasks }: State, task: Tasks.Task, receipt: Receipt): Array<CallView> => {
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

const cancelled = {
  _tag: "TaskInterrupted",
  message: 'It was cancelled after it had begun, and is not declared replay: "safe". Its effect may have happened.'
}

const errorOf = (state: State, task: Tasks.Task) => {
  const error = Tasks.errorOf(task)
  const hasEnded = !state.tasks.unfinished.has(task) && task.phase.status !== "completed"
  return hasEnded && mayHaveTakenEffect(state, task) ? { ...(error ?? cancelled), uncertain: true } : error
}

const none: ReadonlyArray<CallView> = []

export const taskOf = (state: State, task: Tasks.Task): TaskView => {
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
    error: errorOf(state, task),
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

export class View implements RunView {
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

  facet<S>({ name }: { readonly name: string }) {
    // A facet's state is whatever its own `initial` made.
    return this.#state().facets.active.find(({ facet }) => facet.name === name)?.state as S | undefined
  }
}
