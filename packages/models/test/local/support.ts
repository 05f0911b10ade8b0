import { Agent, MemoryStore, Swarm } from "@effect-swarm/core"
import { Chunk, Effect, Stream } from "effect"
import { onTestFinished } from "vitest"
import { modelName } from "../../../../test-support/local/modelServers.ts"
import { Models } from "../../src/index.ts"

export const modelOn = ({ baseURL }, options = {}) =>
  Models.make(`openai-compatible:${modelName}`, { baseURL, apiKey: undefined, ...options })

/** A server for this test alone. */
export const ownServer = async (kind, options = {}) => {
  const server = await kind.start(options)
  onTestFinished(server.stop)
  return server
}

/** Runs one agent on one task. It gives the task, and the calls that failed and that got a reply. */
export const runAgent = (agent, prompt, { during = (_run) => Effect.void, ...options } = {}) => {
  const Definition = Swarm.define({ name: "local", agents: { worker: Agent.make(agent) }, ...options })
  return Effect.gen(function* () {
    const swarm = yield* Definition
    const run = yield* swarm.run({ scope: "test", tasks: [{ id: "task", agent: "worker", prompt }] })
    yield* during(run)
    const { tasks } = yield* run.result
    const events = Chunk.toArray(yield* Stream.runCollect(run.events()))
    return {
      task: tasks[0],
      failures: events.filter(({ type }) => type === "model.failed").map(({ error }) => error),
      replies: events.filter(({ type }) => type === "model.replied")
    }
  }).pipe(Effect.provide(Definition.layer), Effect.provide(MemoryStore.layer), Effect.runPromise)
}
