import { Agent, Model, Reducer, Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Effect from "effect/Effect"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"

export const steps = 10

setFlagsFromString("--expose-gc")
const collect: () => void = runInNewContext("gc")

/** What this process holds on to, in bytes. */
export const heap = (): number => {
  collect()
  const { external, heapUsed } = process.memoryUsage()
  return heapUsed + external
}

/** A scripted model keeps its requests, so each call gets one of its own. */
const modelOf = (script: ScriptedModel.Script) => ({
  ...ScriptedModel.make([]),
  generate: (request: Parameters<ScriptedModel.ScriptedModel["generate"]>[0]) =>
    Model.generate(ScriptedModel.make(script), request)
})

export const Bench = Swarm.define({
  name: "bench",
  concurrency: 10_000,
  agents: {
    stepper: Agent.make({
      maxSteps: steps + 1,
      model: modelOf(({ messages }) => (messages.length < 2 * steps ? { toolCalls: [{ name: "look" }] } : "done")),
      tools: { look: { description: "Does nothing.", execute: () => "seen" } }
    }),
    sleeper: Agent.make({ model: modelOf(() => Effect.never) })
  },
  reducers: {
    nothing: Reducer.make({ execute: () => process.pid }),
    wait: Reducer.make({ execute: () => Effect.delay(Effect.succeed(process.pid), 500) }),
    heap: Reducer.make({ execute: heap })
  }
})
