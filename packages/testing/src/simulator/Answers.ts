import type { BudgetStore, OpenCall, RunEvent, Runs, TaskEntry } from "@effect-swarm/core"
import type { Dice } from "./Dice.ts"

/** An error fits any tool's result Schema. */
const errorFor = ({ toolCallId }: OpenCall) => ({ toolCallId, output: "The simulator has no result.", isError: true })

/** What a person or a client might say to a task that waits, if anything. Any definition takes these answers. */
export const answerFor = (entry: TaskEntry, dice: Dice): Runs.Answers | undefined => {
  const { pendingApprovals = [], pendingClientCalls = [], status, uncertainCalls = [] } = entry
  const { id } = entry.task
  if (status === "needs_reconciliation") {
    const calls = dice.chance(0.6)
      ? { retryToolCallIds: { [id]: uncertainCalls.map(({ toolCallId }) => toolCallId) } }
      : { toolResults: { [id]: uncertainCalls.map(errorFor) } }
    const retry = { ...calls, retryTaskIds: [id] }
    const failure = { taskFailures: { [id]: "The simulator gave up on it." } }
    return dice.pick([
      retry,
      retry,
      uncertainCalls.length > 0 ? calls : retry,
      { ...calls, restartTaskIds: [id] },
      failure
    ])
  }
  const approvals = pendingApprovals
    .filter(({ expiresAt }) => dice.chance(expiresAt === undefined ? 0.8 : 0.4))
    .map(({ approvalId }) => ({ approvalId, approved: dice.chance(0.7) }))
  if (approvals.length + pendingClientCalls.length === 0) return undefined
  return { approvals: { [id]: approvals }, clientToolResults: { [id]: pendingClientCalls.map(errorFor) } }
}

const scaled = ({ modelCalls, nanoUsd, tokens }: BudgetStore.Limit, factor: number) => {
  const scale = (limit: number | undefined) => (limit === undefined ? undefined : Math.max(limit, 1) * factor)
  const usd = scale(nanoUsd)
  return { usd: usd && usd / 1e9, tokens: scale(tokens), modelCalls: scale(modelCalls) }
}

/** A raise of each budget that may have stopped a task, to a multiple of what the run began with. */
export const raisesFor = (task: TaskEntry["task"], first: RunEvent, factor: number): Array<Runs.BudgetRaise> => {
  if (first.type !== "run.started") return []
  const { admission, bindings, budget } = first.rules
  const own = bindings.find(({ name }) => name === ("agent" in task ? task.agent : task.reducer))?.budget ?? {}
  return [
    scaled(budget, factor),
    { ...scaled(own, factor), taskId: task.id },
    ...admission.map(({ key, limit, window }) => ({ ...scaled(limit, factor), key, window }))
  ].filter(({ modelCalls, tokens, usd }) => modelCalls ?? tokens ?? usd)
}
