import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Model, Swarm } from "@effect-swarm/core"
import { Effect, Layer, Schema } from "effect"
import { expect, test } from "vitest"
import { calls, cast, colonyOf, done, key } from "./support.ts"

test("an agent's tool waits for a value, and the colony goes on when that comes", async () => {
  const ask = { description: "Asks.", execute: (_, { receive }) => receive("answer") }
  const colony = await colonyOf({ tools: { ask }, scripts: { root: [calls(["ask"]), calls(done())] } })
  const run = await colony.start()
  expect((await run.result).status).toBe("suspended")
  await colony.swarm.send(key, "answer", "North.")
  expect((await run.finished).status).toBe("completed")
  expect(colony.seenBy("root").map(({ replies }) => replies)).toEqual([[], ["North."]])
})

test("a graph's task has a colony as its child, and gets the root's typed output", async () => {
  const Cave = Colony.define({ name: "cave", root: { output: Schema.Struct({ at: Schema.Date }) } })
  const explore = async (_, { runChild }) => (await runChild("cave", Cave, { goal: "Map it." })).output.at.getTime()
  const Trip = Swarm.define({ name: "trip", reducers: { explore: { execute: explore } } })
  const model = cast({ root: [calls(["complete", { summary: "Done.", output: { at: new Date(7).toISOString() } }])] })
  const { run, tasks } = await Trip.pipe(
    Effect.flatMap((trip) => trip.run({ ...key, tasks: [{ id: "t", reducer: "explore" }] })),
    Effect.flatMap(({ finished }) => finished),
    Effect.provide([Trip.layer, Cave.layer]),
    Effect.provide(Layer.merge(MemoryStore.layer, Model.layer(model))),
    Effect.runPromise
  )
  expect([tasks[0].result.output, run.usage.modelCalls]).toEqual([7, 1])
})

test("agents that wait for their model's limit take their turns one by one, and none is lost", async () => {
  const spawns = ["a", "b", "c"].map((name) => ["spawn", { name, role: "scout", prompt: "Look." }])
  let [live, peak] = [0, 0]
  const look = async () => {
    peak = Math.max(peak, ++live)
    await new Promise((resolve) => setTimeout(resolve, 20))
    live--
    return calls(done())
  }
  const model = cast({ root: [calls(...spawns), look], others: [look] }, { rateLimit: { concurrency: 1 } })
  const { agents, status } = await (await colonyOf({ model, concurrency: 2 })).finish()
  expect([status, agents.length, peak, model.requests.length]).toEqual(["completed", 4, 1, 5])
})
