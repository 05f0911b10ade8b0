import assert from "node:assert/strict"
import { createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { counted } from "../counted.ts"
import { type Figures, sized } from "../harness.ts"
import { output } from "../speed.ts"
import { freshStore, type StoreName } from "../stores.ts"

/** What an agent writes in 400 equal steps and an answer, and in 200. */
export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const writes = async (steps: number) => {
    const { counts, store } = counted(await freshStore(storeName, address))
    const swarm = createSwarm({
      name: "bench",
      store,
      model: ScriptedModel.layer((_, index) => (index < steps ? { toolCalls: [{ name: "step" }] } : "Done.")),
      agents: { a: { maxSteps: 1000, tools: { step: { description: "Takes a step.", execute: () => output } } } }
    })
    const { run } = await (await swarm.run({ scope: "bench", tasks: [{ id: "t", agent: "a", prompt: "Go." }] })).result
    await swarm.close()
    assert.deepEqual([run.status, run.usage.modelCalls], ["completed", steps + 1])
    return counts
  }
  const [short, long] = [await writes(sized(200)), await writes(sized(400))]
  return { agentCommits: long.commits, agentBytes: long.bytes / short.bytes }
}
