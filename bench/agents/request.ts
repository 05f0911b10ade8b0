import { modelName, recordLength, recordStart, stepsIn, toolName } from "./script.ts"

type Message =
  | { readonly role: "system" | "user"; readonly content: string }
  | { readonly role: "assistant"; readonly tool_calls?: ReadonlyArray<{ readonly id: string }> }
  | { readonly role: "tool"; readonly tool_call_id: string; readonly content: string }

interface Body {
  readonly model: string
  readonly messages: ReadonlyArray<Message>
  readonly tools?: ReadonlyArray<{ readonly function: { readonly name: string; readonly parameters: object } }>
  readonly stream?: boolean
  readonly stream_options?: { readonly include_usage?: boolean }
}

export interface Request {
  /** The record to ask for next. There is none once the history holds them all. */
  readonly next: number | undefined
  /** A lone message without tools, by which a client measures the window. */
  readonly isProbe: boolean
  readonly inputTokens: number
  readonly stream: boolean
  readonly streamUsage: boolean
}

/** How many records the history holds. Each must be whole, and must follow the call that asked for it. */
const recordsIn = (history: ReadonlyArray<Message>): number => {
  for (let index = 0; index < history.length; index += 2) {
    const [reply, result] = [history[index], history[index + 1]]
    const calls = reply?.role === "assistant" ? reply.tool_calls : undefined
    if (calls?.length !== 1) throw new Error(`Step ${index / 2} is not a reply with one tool call.`)
    if (result?.role !== "tool" || result.tool_call_id !== calls[0]?.id)
      throw new Error(`The tool call of step ${index / 2} has no result.`)
    if (result.content.length !== recordLength || !result.content.startsWith(recordStart(index / 2)))
      throw new Error(`The result of step ${index / 2} is not its record.`)
  }
  return history.length / 2
}

/** Reads a chat completions request. It throws for one that a provider would refuse, or whose history was cut. */
export const readRequest = (text: string): Request => {
  const { messages, model, stream = false, stream_options, tools }: Body = JSON.parse(text)
  if (model !== modelName) throw new Error(`There is no model ${model}.`)
  const common = {
    inputTokens: Math.ceil(text.length / 2),
    stream,
    streamUsage: stream_options?.include_usage === true
  }
  if (!tools && messages.length === 1) return { ...common, next: undefined, isProbe: true }
  const tool = tools?.find((each) => each.function.name === toolName)
  if (!tool || !("properties" in tool.function.parameters)) throw new Error(`${toolName} is not declared.`)
  const [instructions, prompt] = messages
  if (instructions?.role !== "system" || prompt?.role !== "user")
    throw new Error("The messages must start with the instructions and the prompt.")
  const records = recordsIn(messages.slice(2))
  return { ...common, next: records < stepsIn(prompt.content) ? records : undefined, isProbe: false }
}
