import { type Fold, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type { InboxItem } from "../contract/Replies.ts"
import type { Backend } from "./Backend.ts"

const itemsOf = (
  { definition, runId, scope }: SwarmStore.RunHead,
  { attempt, calls, error, id: taskId, status }: Fold.Task,
  bodies: ReadonlyMap<number, unknown>
): Array<InboxItem> => {
  const where = { scope, runId, definition, taskId }
  const awaiting = (what: Fold.Call["awaits"]) =>
    calls.filter(({ awaits }) => awaits === what).map((call) => ({ ...call, arguments: bodies.get(call.arguments) }))
  const items: Array<InboxItem> = [
    ...awaiting("approval").map((call) => ({
      kind: "approval" as const,
      ...where,
      ...call,
      approvalId: call.toolCallId
    })),
    ...awaiting("client").map((call) => ({ kind: "client" as const, ...where, ...call }))
  ]
  if (status === "needs_reconciliation")
    items.push({ kind: "reconciliation", ...where, attempt, error, uncertainCalls: awaiting("reconciliation") })
  if (status === "suspended" && error)
    items.push(
      error.budget ? { kind: "budget", ...where, error } : { kind: "operator", ...where, reason: error.message }
    )
  return items
}

/** All that waits for a person in one run, in the order of its tasks. */
export const of = Effect.fnUntraced(function* ({ foldOf, runs }: Backend, head: SwarmStore.RunHead) {
  if (SwarmStore.isFinished(head.status)) return []
  const tasks = (yield* foldOf(head)).tasks()
  const sequences = tasks.flatMap(({ calls }) => calls.map((call) => call.arguments))
  const found = yield* runs.bodies(head, sequences)
  const bodies = new Map(sequences.map((sequence, index) => [sequence, found[index]]))
  return tasks.flatMap((task) => itemsOf(head, task, bodies))
})
