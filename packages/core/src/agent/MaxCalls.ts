import type { Attempt } from "../domain/Attempt.ts"
import type { ToolCallPart } from "../domain/Message.ts"
import type { Execution } from "../runtime/Execution.ts"
import { memoize } from "../values/Memoize.ts"

/** A call counts toward `maxCalls` from when it is gated or run, unless it is then denied. */
const countedCalls = ({ forgottenCalls, receipts }: Attempt, tool: string) =>
  [...forgottenCalls, ...receipts]
    .filter((receipt) => receipt.tool === tool && receipt.verdict?.approved !== false)
    .filter(({ dispatch, stage }) => dispatch || stage._tag !== "Finished")
    .map(({ toolCallId }) => toolCallId)

const countsOf = memoize<Execution, Map<string, Set<string>>>(() => new Map())

/** Counts a call toward its tool's `maxCalls`, and says whether there was room for it. */
export const claimCall = (execution: Execution, { id, name }: ToolCallPart, maxCalls: number): boolean => {
  const ids = countsOf(execution).get(name) ?? new Set(countedCalls(execution.attempt, name))
  countsOf(execution).set(name, ids)
  if (ids.size < maxCalls) ids.add(id)
  return ids.has(id)
}
