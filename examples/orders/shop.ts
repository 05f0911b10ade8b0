import { Reducer, Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { Billing } from "./billing.ts"
import { fulfil } from "./fulfil.ts"
import { Orders } from "./orders.ts"

// A real service takes the scope from the caller whom it has authenticated.
export const scope = "acme"

const report = Reducer.make({
  replay: "safe",
  execute: (_, { scheduledAt = Date.now() }) =>
    Effect.gen(function* () {
      const totals = (yield* (yield* Orders).totals).map(({ count, status }) => `${count} ${status}`)
      yield* Effect.log(`Orders at ${new Date(scheduledAt).toISOString()}: ${totals.join(", ") || "none"}`)
    })
})

export const Shop = Swarm.define({
  name: "shop",
  // Steps are found by name, so this code can carry on the orders that version 1 left open.
  version: "2",
  accepts: ["1"],
  reducers: { fulfil, report },
  // It runs at least once however the run ends, so a cancelled or failed order gets its money back too.
  onSettled: (snapshot, { idempotencyKey }) =>
    Effect.gen(function* () {
      const { runId: orderId, scheduleId, status } = snapshot.run
      if (scheduleId !== undefined) return
      const [billing, orders] = yield* Effect.all([Billing, Orders])
      const outcome = Swarm.outputOf(snapshot, "fulfil", "fulfil")
      if (outcome) return yield* orders.close(orderId, outcome.status, outcome.carrier)
      yield* billing.reverse(orderId, idempotencyKey)
      yield* orders.close(orderId, status === "cancelled" ? status : "failed", null)
    })
})
