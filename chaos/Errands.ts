// The reducers of the workload that have steps, waits and children.
import { type ChildDefinition, Reducer } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { trueTime } from "./Clocks.ts"
import type { Ledger } from "./Ledger.ts"

/** What the operator sends to each errand, in this order. */
export const payments = ["deposit", "balance"]

/** The tasks of a child, and of a tick's run. */
export const shipment = [{ id: "ship", reducer: "ship" }] as const

/** `pause` comes on either side of an effect, and `pace` is its longest. */
export const errandsOf = (ledger: Ledger, pause: Effect.Effect<void>, pace: number, child: () => ChildDefinition) => {
  const witnessed = ({ attempt, runId, sleep, step, taskId }: Reducer.Context) => ({
    step: (action: string, safe: boolean) => {
      const effect = Effect.sync(() => {
        const result = crypto.randomUUID()
        ledger.append({ kind: "effect", runId, taskId, attempt, action, safe, result })
        return result
      })
      return step(action, () => Effect.zipLeft(Effect.zipRight(pause, effect), pause), { idempotent: safe })
    },
    sleep: (name: string, millis: number) =>
      Effect.gen(function* () {
        ledger.append({ kind: "sleep", runId, taskId, name, until: trueTime() + millis })
        yield* sleep(name, millis)
        ledger.append({ kind: "wake", runId, taskId, name, at: trueTime() })
      }),
    /** A step's result is durable only once the next wait is over, so it is noted then. */
    saw: (values: Readonly<Record<string, unknown>>) => {
      for (const [name, value] of Object.entries(values)) ledger.append({ kind: "saw", runId, taskId, name, value })
    }
  })

  const errand = Reducer.make({
    execute: (_, context) =>
      Effect.gen(function* () {
        const { saw, sleep, step } = witnessed(context)
        const [quote, reserve] = yield* Effect.all([step("quote", true), step("reserve", false)], { concurrency: 2 })
        for (const name of payments) saw({ quote, reserve, [name]: yield* context.receive(name, { topic: "paid" }) })
        yield* sleep("rest", pace)
        const { run } = yield* context.runChild("child", child(), {
          tasks: shipment,
          queue: { key: "children", concurrency: 2 }
        })
        saw({ child: `${run.runId} ${run.status}` })
        return yield* step("confirm", false)
      })
  })

  const haggle = Reducer.make({
    execute: (_, context) =>
      Effect.gen(function* () {
        const { saw, sleep, step } = witnessed(context)
        const offer = Effect.as(context.receive("offer"), "offer")
        saw({ winner: yield* Effect.raceFirst(offer, Effect.as(sleep("patience", 3 * pace), "patience")) })
        // At the usual pace this outlasts the time that a handler stays in memory, so the race is run again.
        yield* sleep("cool-off", 6 * pace)
        return yield* step("settle", false)
      })
  })

  const ship = Reducer.make({
    // Nothing comes before its first step.
    replay: "safe",
    execute: (_, context) =>
      Effect.gen(function* () {
        const { saw, sleep, step } = witnessed(context)
        if (context.scheduledAt !== undefined) saw({ tick: context.scheduledAt })
        const pack = yield* step("pack", false)
        yield* sleep("transit", pace)
        return saw({ pack })
      })
  })

  return { errand, haggle, ship }
}
