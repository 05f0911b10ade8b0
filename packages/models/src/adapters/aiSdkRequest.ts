import {
  isJSONObject,
  isJSONValue,
  type LanguageModelV3CallOptions,
  type LanguageModelV3FunctionTool,
  type LanguageModelV3Message,
  type LanguageModelV3ToolResultOutput,
  type SharedV3ProviderOptions
} from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Encoding from "effect/Encoding"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { CallOptions } from "../options.ts"
import type { Name } from "../providers.ts"
import { isClaude, thinkingBudgetOf } from "./dialect.ts"
import { argumentsOf, historyFor, textOf } from "./history.ts"

type AssistantContent = Extract<LanguageModelV3Message, { role: "assistant" }>["content"]

const isProviderOptions = (value: unknown): value is SharedV3ProviderOptions =>
  Predicate.isRecord(value) && Object.values(value).every(isJSONObject)

const attached = (metadata: unknown) => (isProviderOptions(metadata) ? { providerOptions: metadata } : {})

const contentPart = (part: Model.ContentPart) =>
  part.type === "text"
    ? { type: part.type, text: part.text, ...attached(part.metadata) }
    : {
        type: part.type,
        mediaType: part.mediaType,
        data: part.data,
        ...(part.filename === undefined ? {} : { filename: part.filename }),
        ...attached(part.metadata)
      }

const ran = { toolCallId: Schema.String, toolName: Schema.String, providerMetadata: Schema.optional(Schema.Unknown) }
const isProviderCall = Schema.is(Schema.Struct({ ...ran, type: Schema.Literal("tool-call"), input: Schema.String }))
const isProviderResult = Schema.is(
  Schema.Struct({
    ...ran,
    type: Schema.Literal("tool-result"),
    result: Schema.declare(isJSONValue),
    isError: Schema.optional(Schema.Boolean)
  })
)

/** The call or result of a tool that the provider ran. The other provider parts, such as sources, don't go back. */
const providerPart = (data: unknown): AssistantContent => {
  if (!isProviderCall(data) && !isProviderResult(data)) return []
  const shared = { toolCallId: data.toolCallId, toolName: data.toolName, ...attached(data.providerMetadata) }
  return data.type === "tool-call"
    ? [{ ...shared, type: data.type, input: argumentsOf(data.input), providerExecuted: true }]
    : [{ ...shared, type: data.type, output: { type: data.isError ? "error-json" : "json", value: data.result } }]
}

const assistantPart = (part: Model.AssistantPart): AssistantContent => {
  switch (part.type) {
    case "text":
    case "file":
      return [contentPart(part)]
    case "reasoning":
      return [{ type: part.type, text: part.text, ...attached(part.metadata) }]
    case "tool-call": {
      const input = argumentsOf(part.arguments)
      return [{ type: part.type, toolCallId: part.id, toolName: part.name, input, ...attached(part.metadata) }]
    }
    case "provider":
      return providerPart(part.data)
  }
}

const outputOf = ({ content, isError }: Model.ToolResult): LanguageModelV3ToolResultOutput => {
  if (isError) return { type: "error-text", value: textOf(content) || "The tool failed." }
  if (content.every((part) => part.type === "text")) return { type: "text", value: textOf(content) }
  return {
    type: "content",
    value: content.map((part) => {
      if (part.type === "text") return { type: "text", text: part.text }
      const file = { mediaType: part.mediaType, data: Encoding.encodeBase64(part.data) }
      return part.mediaType.startsWith("image/")
        ? { type: "image-data", ...file }
        : { type: "file-data", ...file, filename: part.filename ?? "file.pdf" }
    })
  }
}

const messageOf = (message: Model.Message): LanguageModelV3Message => {
  switch (message.role) {
    case "user":
      return { role: "user", content: message.content.map(contentPart) }
    case "assistant":
      return { role: "assistant", content: message.content.flatMap(assistantPart) }
    case "tool":
      return {
        role: "tool",
        content: message.results.map((result) => ({
          type: "tool-result",
          toolCallId: result.id,
          toolName: result.name,
          output: outputOf(result)
        }))
      }
  }
}

/** One mark after the instructions, which a binding's tasks share, and one at the end, for this task's next step. */
const markedForCaching = (prompt: ReadonlyArray<LanguageModelV3Message>): Array<LanguageModelV3Message> => {
  const last = prompt.findLastIndex((message) => message.role !== "assistant")
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } }
  return prompt.map((message, index) =>
    message.role === "system" || index === last ? { ...message, providerOptions } : message
  )
}

const toolsOf = (name: Name, request: Model.Request): Pick<LanguageModelV3CallOptions, "tools" | "toolChoice"> => {
  const declare = (tool: Model.ToolSpec): LanguageModelV3FunctionTool => ({
    type: "function",
    name: tool.name,
    description: tool.description,
    inputSchema: tool.parameters,
    // Unless told otherwise, OpenAI's Responses API makes a schema strict, and so every optional field required.
    ...(name.provider === "openai" ? { strict: false } : {})
  })
  const tools = [
    ...request.tools.map(declare),
    ...request.providerTools.map((tool) => ({ ...tool, type: "provider" as const, args: { ...tool.args } }))
  ]
  if (tools.length > 0) return { tools }

  // Some of Claude's hosts refuse a history with calls unless tools are declared. So declare them, and forbid them.
  const called = new Set(
    request.messages.flatMap((message) => (message.role === "tool" ? message.results.map((result) => result.name) : []))
  )
  if (!isClaude(name) || called.size === 0) return {}
  const retired = { description: "No longer available.", parameters: { type: "object", properties: {} } }
  return { tools: [...called].map((tool) => declare({ name: tool, ...retired })), toolChoice: { type: "none" } }
}

export const callOptionsOf = (name: Name, request: Model.Request, options: CallOptions): LanguageModelV3CallOptions => {
  const given = options.providerOptions ?? {}
  if (!isProviderOptions(given)) throw new TypeError("providerOptions must hold only JSON")
  const prompt: Array<LanguageModelV3Message> = [
    ...(request.instructions.trim() === "" ? [] : [{ role: "system" as const, content: request.instructions }]),
    ...historyFor(name.provider, request.messages).map(messageOf)
  ]
  const caching = isClaude(name) && options.promptCaching !== false && !given[name.provider]?.cacheControl
  return {
    prompt: caching ? markedForCaching(prompt) : prompt,
    maxOutputTokens: Math.max(1, request.maxOutputTokens - thinkingBudgetOf(name, options)),
    ...(options.temperature === undefined ? {} : { temperature: options.temperature }),
    ...toolsOf(name, request),
    // A stored OpenAI response is replayed by reference, and a journal must not depend on what OpenAI still keeps.
    providerOptions: name.provider === "openai" ? { ...given, openai: { store: false, ...given.openai } } : given
  }
}
