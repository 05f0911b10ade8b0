// One of several processes that open a store together, then fight over a run id and a budget while each commits.
import { BudgetStore, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { text } from "node:stream/consumers"
import { newRun } from "./stores.ts"

const [kind, options = ""] = process.argv.slice(2)

const layer =
  kind === "pg"
    ? (await import("@effect-swarm/store-pg")).PgStore.layer(JSON.parse(options))
    : (await import("@effect-swarm/store-sqlite")).SqliteStore.layer(JSON.parse(options))

const program = Effect.gen(function* () {
  const [store, budgets] = yield* Effect.all([SwarmStore.SwarmStore, BudgetStore.BudgetStore])
  const won = yield* store.create(newRun("contested")).pipe(
    Effect.as(true),
    Effect.catchTag("RunExists", () => Effect.succeed(false))
  )
  const own = newRun()
  yield* store.create(own)
  const account = { key: "shared", period: "", limit: { modelCalls: 50 } }
  let accepted = 0
  for (let after = 1; after <= 30; after++) {
    yield* store.commit(own.origin, own.commit(after))
    const charged = yield* budgets.charge(randomUUID(), [account], { nanoUsd: 0, tokens: 0, modelCalls: 1 })
    if (charged._tag === "Accepted") accepted++
  }
  return { won, accepted, sequence: (yield* store.head(own.origin)).sequence }
})

console.log("loaded")
await text(process.stdin)
console.log(JSON.stringify(await Effect.runPromise(Effect.provide(program, layer))))
