import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { generateText, stepCountIs, tool, wrapLanguageModel } from "ai"
import type { Setup } from "../agents/sample.ts"
import { modelName, toolName } from "../agents/script.ts"
import { description, instructions, parameters } from "../agents/tool.ts"

type Model = ReturnType<typeof wrapLanguageModel>
type Reply = Awaited<ReturnType<Model["doGenerate"]>>
type Streamed = Awaited<ReturnType<Model["doStream"]>>

/** What is put around each model call and each tool call. */
export type Step = <A>(name: string, call: () => Promise<A>) => Promise<A>

/** Leaves out the request and the raw response, which a step would otherwise store. */
const bare = ({ content, finishReason, usage, warnings }: Reply): Reply => ({ content, finishReason, usage, warnings })

const collect = async ({ stream }: Streamed, onText: (text: string) => void): Promise<Reply> => {
  const calls: Reply["content"] = []
  let text = ""
  let finish: Pick<Reply, "finishReason" | "usage"> | undefined
  for await (const part of stream) {
    if (part.type === "text-delta") {
      onText(part.delta)
      text += part.delta
    } else if (part.type === "tool-call") calls.push(part)
    else if (part.type === "finish") finish = part
    else if (part.type === "error") throw part.error
  }
  if (!finish) throw new Error("The stream ended before its finish.")
  return bare({ ...finish, content: [{ type: "text", text }, ...calls], warnings: [] })
}

/** The AI SDK's loop. A stream is read inside its step, which also costs less than `streamText` does. */
export const loopOf = ({ baseURL, execute, maxSteps, onText }: Setup, step: Step) => {
  const model = wrapLanguageModel({
    model: createOpenAICompatible({ name: "bench", baseURL, apiKey: "bench", includeUsage: true })(modelName),
    middleware: {
      specificationVersion: "v3",
      wrapGenerate: ({ doGenerate, doStream }) =>
        step("model", async () => (onText ? collect(await doStream(), onText) : bare(await doGenerate())))
    }
  })
  const lookUp = tool({ description, inputSchema: parameters, execute: (args) => step(toolName, () => execute(args)) })
  const settings = { model, system: instructions, tools: { [toolName]: lookUp }, stopWhen: stepCountIs(maxSteps) }
  return async (prompt: string): Promise<string> => (await generateText({ ...settings, prompt })).text
}
