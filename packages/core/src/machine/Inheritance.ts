// A call that a model repeats after a failure is a retry of the same job, so it finds that job's steps on record.
import { firstStartOf, idempotencyKeyOf } from "../domain/Attempt.ts"
import type { Inheritance } from "../domain/Step.ts"
import { wholeOf } from "./Conversations.ts"
import * as Outcomes from "./Outcomes.ts"
import type { State } from "./State.ts"

export const inheritanceOf = (state: State, taskId: string, toolCallId: string): Inheritance => {
  const { receipts } = wholeOf(state.conversations, taskId)
  const own = receipts.find((receipt) => receipt.toolCallId === toolCallId)
  const key = own && idempotencyKeyOf(own)
  const earlier = receipts.filter((receipt) => receipt !== own && idempotencyKeyOf(receipt) === key)
  const ids = earlier.map((receipt) => receipt.toolCallId)
  return {
    outcomes: Outcomes.all(state.outcomes, taskId).filter(({ owner = "" }) => ids.includes(owner)),
    nestedStarts: receipts.filter(({ thread }) => ids.some((id) => thread?.startsWith(`${id}/`))).map(firstStartOf),
    start: own ? firstStartOf(own) : 0
  }
}
