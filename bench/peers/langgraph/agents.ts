import { randomUUID } from "node:crypto"
import { tool } from "@langchain/core/tools"
import { createReactAgent } from "@langchain/langgraph/prebuilt"
import { ChatOpenAICompletions } from "@langchain/openai"
import type { OpenAgent } from "../../agents/sample.ts"
import { modelName, toolName } from "../../agents/script.ts"
import { description, instructions, parameters } from "../../agents/tool.ts"
import { checkpointerOn } from "./checkpointer.ts"

export const open: OpenAgent = async ({ baseURL, execute, maxSteps, onText }, store, address) => {
  const { checkpointer, close } = await checkpointerOn(store, address)
  // This gets the pieces without the graph's own stream. `streaming: true` would also count each prompt's tokens.
  const listener = onText && {
    lc_prefer_streaming: true,
    awaitHandlers: true,
    handleLLMNewToken: (text: string) => text !== "" && onText(text)
  }
  const llm = new ChatOpenAICompletions({
    model: modelName,
    apiKey: "bench",
    configuration: { baseURL },
    callbacks: listener && [listener]
  })
  const tools = [tool(execute, { name: toolName, description, schema: parameters })]
  const agent = createReactAgent({ llm, tools, prompt: instructions, checkpointer })
  return {
    ask: async (content) => {
      const { messages } = await agent.invoke(
        { messages: [{ role: "user", content }] },
        { configurable: { thread_id: randomUUID() }, durability: "sync", recursionLimit: 2 * maxSteps }
      )
      return messages.at(-1)?.content
    },
    close
  }
}
