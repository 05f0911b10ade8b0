import type { Receipt } from "../domain/Attempt.ts"
import type { CallView, RunView, TaskView } from "../domain/RunView.ts"
import type { Usage } from "../domain/Snapshot.ts"
import { type Limit, type Spend, spendOf, toUsd } from "../domain/Usage.ts"
import * as Admission from "./Admission.ts"
import { historyOf } from "./AttemptInput.ts"
import * as Board from "./Board.ts"
import { isUncertain, openReceiptsOf, summaryOf } from "./Conversations.ts"
import { Tally } from "./Ledger.ts"
import { concurrencyOf } from "./Progress.ts"
import { mayHaveTakenEffect } from "./Repeats.ts"
import type { State } from "./State.ts"
import * as Tasks from "./Tasks.ts"

const usageOf = ({ held, spent, tokens, unknown, unpricedCalls }: Tally = new Tally()): Usage => ({
  ...spendOf(spent),
  ...tokens,
  held: spendOf(held),
  unknown: spendOf(unknown),
  unpricedCalls
})

const callOf = (task: Tasks.Task, receipt: Receipt): Array<CallView> => {
  const { dispatch, stage, tool, toolCallId } = receipt
  const { status } = task.phase
  const isOpen = isUncertain(receipt)
    ? status !== "running" && status !== "completed"
    : !Tasks.hasEnded(task) && (stage._tag === "AwaitingApproval" || stage._tag === "AwaitingClient")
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
  const hasEnded = Tasks.hasEnded(task) && task.phase.status !== "completed"
  return hasEnded && mayHaveTakenEffect(state, task) ? { ...(error ?? cancelled), uncertain: true } : error
}

const none: ReadonlyArray<CallView> = []

export const taskOf = (state: State, task: Tasks.Task): TaskView => {
  const { id, phase } = task
  const tally = state.ledger.byTask.get(id)
  const { open, trimmed } = summaryOf(state.conversations, id)
  return {
    id,
    plan: task.plan,
    status: phase.status,
    attempt: task.attempt,
    parentId: task.parentId,
    content: task.content,
    output: phase.status === "completed" ? phase.output : undefined,
    forced: phase.status === "completed" && phase.forced === true,
    trimmed: trimmed,
    error: errorOf(state, task),
    retryAt: "until" in phase ? phase.until : undefined,
    waitingFor:
      "reason" in phase
        ? phase.reason
        : task.queued && phase.status === "pending"
          ? state.tasks.stalls.get(task.lane.binding)
          : undefined,
    usage: tally && usageOf(tally),
    calls:
      open > 0
        ? openReceiptsOf(state.conversations, id)
            .flatMap((receipt) => callOf(task, receipt))
            .toSorted((a, b) => (a.toolCallId < b.toolCallId ? -1 : 1))
        : none
  }
}

const showLimit = ({ modelCalls, nanoUsd, tokens }: Limit): Partial<Spend> => ({
  ...(nanoUsd !== undefined && { usd: toUsd(nanoUsd) }),
  ...(tokens !== undefined && { tokens }),
  ...(modelCalls !== undefined && { modelCalls })
})

export const viewOf = (state: State): RunView => {
  const withTask = <A>(id: string, read: (state: State, task: Tasks.Task) => A) => {
    const task = Tasks.find(state.tasks, id)
    return task && read(state, task)
  }
  return {
    get sequence() {
      return state.sequence
    },
    get status() {
      return state.control.status
    },
    get cancelling() {
      return state.control.cancelling
    },
    get definition() {
      return state.control.definition
    },
    get version() {
      return state.control.version
    },
    get createdAt() {
      return state.control.createdAt
    },
    get updatedAt() {
      return state.control.updatedAt
    },
    get forkedFrom() {
      return state.control.forkedFrom
    },
    get concurrency() {
      return concurrencyOf(state)
    },
    get counts() {
      return state.tasks.counts
    },
    task: (id) => withTask(id, taskOf),
    tasks: () => Tasks.all(state.tasks).map((task) => taskOf(state, task)),
    conversation: (id) => withTask(id, (_, task) => historyOf(state, task, true)) ?? [],
    hasMessages: (id) => Boolean(state.conversations.byTask.get(id)?.unread.length),
    usage: () => usageOf(state.ledger.run),
    usageByModel: () => Object.fromEntries([...state.ledger.byModel].map(([model, tally]) => [model, usageOf(tally)])),
    budgets: () => [
      { limit: showLimit(Admission.limitOf(state, {})) },
      ...Admission.sharedBudgets(state).map(({ key, limit, window }) => ({ key, window, limit: showLimit(limit) }))
    ],
    budgetOf: (taskId) => showLimit(Admission.limitOf(state, { taskId })),
    channels: () => [...state.board.channels.keys()],
    notes: (channel) => state.board.notes.get(channel)?.slice() ?? [],
    firstNote: (hash) => Board.firstNote(state.board, hash),
    claims: (channel) => Board.claimsOf(state.board, channel),
    holders: (channel, key) => [...(state.board.channels.get(channel)?.held.get(key)?.keys() ?? [])],
    keysHeldBy: (channel, holder) => [...(state.board.channels.get(channel)?.keysByHolder.get(holder) ?? [])],
    // A facet's state is whatever its own `initial` made.
    facet: ({ name }): any => state.facets.active.find(({ facet }) => facet.name === name)?.state
  }
}
