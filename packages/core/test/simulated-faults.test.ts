import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, MemoryStore, Swarm, Tool } from "../src/index.ts"

it.live("a repeated approval does not run an uncertain call again", () => {
  let payments = 0
  const refund = Tool.make({
    description: "Refunds.",
    needsApproval: true,
    timeout: 5,
    execute: () =>
      Effect.zipRight(
        Effect.sync(() => payments++),
        Effect.never
      )
  })
  const Desk = Swarm.define({ name: "desk", agents: { clerk: Agent.make({ tools: { refund } }) } })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const key = { scope: "shop", runId: "order" }
    const run = yield* swarm.run({ ...key, tasks: [{ id: "ticket", agent: "clerk", prompt: "Refund it." }] })
    const [{ approvalId }] = (yield* run.result).tasks[0].pendingApprovals
    const approve = Effect.flatMap(
      swarm.resume({ ...key, approvals: { ticket: [{ approvalId, approved: true }] } }),
      (handle) => handle.result
    )
    yield* approve
    const { tasks } = yield* approve
    expect(payments).toBe(1)
    expect(tasks[0]).toMatchObject({ status: "needs_reconciliation", attempt: 1 })
  }).pipe(
    Effect.provide(Desk.layer),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer([{ toolCalls: [{ name: "refund" }] }])])
  )
})
