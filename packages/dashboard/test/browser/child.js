// A process for a test to kill or stop. It has the built packages, as the page is the built one.
import { Model } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Dashboard } from "@effect-swarm/dashboard"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { Console, Effect } from "effect"

const [role, path = "", leaseTtl] = process.argv.slice(2)
const store = SqliteStore.layer({ path })
const never = () => new Promise(() => {})

if (role === "serve") {
  const serving = Effect.flatMap(Dashboard.serve(), ({ url }) => Effect.zipRight(Console.log(url), Effect.never))
  Effect.runFork(Effect.provide(Effect.scoped(serving), store))
} else {
  // One task hangs in a tool, and the other in a model call.
  let hanging = 0
  const hang = () => (++hanging === 2 && console.log("ready"), never())
  const model = ScriptedModel.make(
    ({ instructions }) => (instructions === "pay" ? { toolCalls: [{ name: "pay" }], latency: 300 } : hang()),
    { price: { input: 100, output: 1000 } }
  )
  const swarm = createSwarm({
    name: "desk",
    leaseTtl: Number(leaseTtl),
    agents: { payer: { instructions: "pay", tools: { pay: { description: "Pays.", execute: hang } } }, thinker: {} },
    store,
    model: Model.layer(model)
  })
  await swarm.run({
    scope: "acme",
    runId: "r",
    tasks: [
      { id: "pays", agent: "payer", prompt: "Pay." },
      { id: "thinks", agent: "thinker", prompt: "Think." }
    ]
  })
}
