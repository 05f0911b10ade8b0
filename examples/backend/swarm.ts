import { Agent, Reducer, Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { Tickets } from "./tickets.ts"

const writer = Agent.make({ instructions: "Answer the customer's question in two sentences." })

// It requires `Tickets`, and so `Support.layer` does.
const save = Reducer.make({
  execute: (_, { resultsOf, runId }) =>
    Effect.gen(function* () {
      const tickets = yield* Tickets
      for (const { output } of resultsOf(writer)) yield* tickets.answer(runId, output)
    })
})

export const Support = Swarm.define({
  name: "support",
  budget: { modelCalls: 5 },
  agents: { writer },
  reducers: { save }
})

/** Neither task does harm if it runs twice, so both carry on by themselves after a crash. */
export const tasksFor = (question: string) => {
  const write = Support.task({ id: "write", agent: "writer", prompt: question, replay: "safe" })
  return [write, Support.task({ id: "save", reducer: "save", dependsOn: [write], replay: "safe" })]
}
