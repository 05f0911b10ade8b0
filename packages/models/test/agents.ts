import { Agent, MemoryStore, Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Effect, Stream } from "effect"

/** Runs an agent whose model makes these calls in one step. It gives the task, the tools offered and their results. */
export const runCalls = (tools, toolCalls, during = () => Effect.void) =>
  Effect.gen(function* () {
    const model = ScriptedModel.make([{ toolCalls }, "Done."])
    const Definition = Swarm.define({ name: "tools", agents: { worker: Agent.make({ tools, model }) } })
    const snapshot = yield* Effect.gen(function* () {
      const swarm = yield* Definition
      const run = yield* swarm.run({ scope: "test", tasks: [{ id: "task", agent: "worker", prompt: "Go." }] })
      yield* during(run)
      return yield* run.result
    }).pipe(Effect.provide(Definition.layer), Effect.provide(MemoryStore.layer))
    const results = model.requests[1]?.messages.at(-1).results.map(({ content, isError }) => ({ content, isError }))
    return { task: snapshot.tasks[0], offered: model.requests[0].tools, results }
  })

export const succeeded = (text) => ({ isError: false, content: [{ type: "text", text }] })

export const failed = (text) => ({ isError: true, content: [{ type: "text", text }] })

/** Runs some tasks on one agent, one at a time. It gives the run, its tasks and its events. */
export const runTasks = (agent, { count = 1, ...options } = {}) => {
  const Definition = Swarm.define({ name: "tasks", concurrency: 1, agents: { worker: Agent.make(agent) }, ...options })
  const tasks = Array.from({ length: count }, (_, index) => ({ id: `t${index}`, agent: "worker", prompt: "Go." }))
  return Effect.gen(function* () {
    const run = yield* (yield* Definition).run({ scope: "test", tasks })
    const snapshot = yield* run.result
    return { ...snapshot, events: [...(yield* Stream.runCollect(run.events()))] }
  }).pipe(Effect.provide(Definition.layer), Effect.provide(MemoryStore.layer))
}

export const outcomeOf = ({ error, result }) => error?._tag ?? result.output
