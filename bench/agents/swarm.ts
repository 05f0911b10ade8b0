import assert from "node:assert/strict"
import { createSwarm } from "@effect-swarm/core/promise"
import { Models } from "@effect-swarm/models"
import { concurrency } from "../speed.ts"
import { freshStore } from "../stores.ts"
import type { OpenAgent } from "./sample.ts"
import { modelName, toolName } from "./script.ts"
import { description, instructions, parameters } from "./tool.ts"

export const open: OpenAgent = async ({ baseURL, execute, maxSteps, onText }, store, address) => {
  const swarm = createSwarm({
    name: "bench",
    concurrency,
    store: (await freshStore(store, address)).layer,
    model: Models.layer(`openai-compatible:${modelName}`, { baseURL, apiKey: "bench", price: { input: 2, output: 8 } }),
    agents: { clerk: { instructions, maxSteps, tools: { [toolName]: { description, parameters, execute } } } },
    ...(onText && { onToken: ({ text }: { readonly text: string }) => onText(text) })
  })
  return {
    ask: async (prompt) => {
      const started = await swarm.run({ scope: "bench", tasks: [{ id: "t", agent: "clerk", prompt }] })
      const { run, tasks } = await started.result
      assert.equal(run.status, "completed", JSON.stringify(tasks[0]?.error))
      assert(Number(run.usage.usd) > 0)
      return tasks[0]?.result?.output
    },
    close: () => swarm.close()
  }
}
