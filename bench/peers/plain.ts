import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { generateText, stepCountIs, streamText, tool } from "ai"
import type { OpenAgent } from "../agents/sample.ts"
import { modelName, toolName } from "../agents/script.ts"
import { description, instructions, parameters } from "../agents/tool.ts"

/** The AI SDK's own loop, which stores nothing. */
export const open: OpenAgent = async ({ baseURL, execute, maxSteps, onText }) => {
  const settings = {
    model: createOpenAICompatible({ name: "bench", baseURL, apiKey: "bench", includeUsage: true })(modelName),
    system: instructions,
    tools: { [toolName]: tool({ description, inputSchema: parameters, execute }) },
    stopWhen: stepCountIs(maxSteps),
    experimental_include: { requestBody: false, responseBody: false }
  }
  return {
    ask: async (prompt) => {
      if (!onText) return (await generateText({ ...settings, prompt })).text
      const result = streamText({ ...settings, prompt })
      for await (const text of result.textStream) onText(text)
      return result.text
    },
    close: async () => {}
  }
}
