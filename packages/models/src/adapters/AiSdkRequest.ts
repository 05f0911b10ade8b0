import {
  isJSONObject,
  isJSONValue,
  type JSONSchema7,
  type LanguageModelV3CallOptions,
  type LanguageModelV3Message,
  type LanguageModelV3ToolResultOutput,
  type SharedV3ProviderOptions
} from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { dig } from "../Faults.ts"
import { reusing } from "../Reuse.ts"
import { argumentsOf, historyFor, textOf, wellFormed } from "./History.ts"
import { declarationsOf } from "./ToolDeclarations.ts"
import type { Format } from "./OutputFormat.ts"
import { unstamped } from "./ReplyMetadata.ts"
import { type Target, thinkingBudgetOf } from "./Target.ts"
import { withBoundThinking } from "./Thinking.ts"

type AssistantContent = Extract<LanguageModelV3Message, { role: "assistant" }>["content"]

const isProviderOptions = (value: unknown): value is SharedV3ProviderOptions =>
  Predicate.isRecord(value) && Object.values(value).every(isJSONObject)

const attached = (stored: unknown) => {
  // The SDK for compatible servers gives Gemini's signature under one name, and takes it back under another.
  const thoughtSignature = dig(stored, "openaiCompatible", "thoughtSignature")
  const metadata = thoughtSignature === undefined ? unstamped(stored) : { google: { thoughtSignature } }
  return isProviderOptions(metadata) ? { providerOptions: metadata } : {}
}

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
      const file = { mediaType: part.mediaType, data: Buffer.from(part.data).toString("base64") }
      return part.mediaType.startsWith("image/")
        ? { type: "image-data", ...file }
        : { type: "file-data", ...file, filename: part.filename ?? "file.pdf" }
    })
  }
}

/** Some servers take text only as one string, and Ollama makes a message of each part, which it may then drop. */
const joined = (parts: ReadonlyArray<Model.ContentPart>): ReadonlyArray<Model.ContentPart> =>
  parts.length > 1 && parts.every((part) => part.type === "text" && part.metadata === undefined)
    ? [{ type: "text", text: textOf(parts) }]
    : parts

const messageOf = (message: Model.Message): LanguageModelV3Message => {
  switch (message.role) {
    case "user":
      return { role: "user", content: joined(message.content).map(contentPart) }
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

const sendable = reusing((message: Model.Message) => wellFormed(messageOf(message)))

/** One mark after the instructions, which a binding's tasks share, and one at the end, for this task's next step. */
const markedForCaching = (prompt: ReadonlyArray<LanguageModelV3Message>): Array<LanguageModelV3Message> => {
  const last = prompt.findLastIndex((message) => message.role !== "assistant")
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } }
  return prompt.map((message, index) => {
    if (message.role !== "system" && index !== last) return message
    if (message.role !== "tool") return { ...message, providerOptions }
    // OpenRouter's SDK would copy the message's mark to each result, and Claude takes four.
    const { content } = message
    return {
      ...message,
      content: content.map((part) => (part === content.at(-1) ? { ...part, providerOptions } : part))
    }
  })
}

/** A request as the SDK takes it, which shares objects with later ones, and what reading its reply depends on. */
export interface Call {
  readonly options: LanguageModelV3CallOptions
  readonly format: Format | undefined
  readonly prefix: string | undefined
}

export const callOf = (target: Target, request: Model.Request): Call => {
  const { options, traits } = target
  const given = options.providerOptions ?? {}
  if (!isProviderOptions(given)) throw new TypeError("providerOptions must hold only JSON")
  const { format, ...tools } = declarationsOf(target, request)
  const history = historyFor(target, request.messages)
  const { messages, prefix } =
    traits.thinking === "bound"
      ? withBoundThinking([request.instructions, tools.tools], history)
      : { messages: history, prefix: undefined }
  const prompt: Array<LanguageModelV3Message> = [
    ...(request.instructions.trim() === ""
      ? []
      : [{ role: "system" as const, content: wellFormed(request.instructions) }]),
    ...messages.map((message) => sendable(message))
  ]
  const caching = traits.cacheMarks && options.promptCaching !== false && !given[target.provider]?.cacheControl
  const defaults: SharedV3ProviderOptions = {
    ...traits.providerOptions,
    ...(format?.isStrict === false && { openaiCompatible: { strictJsonSchema: false } })
  }
  // Anthropic's SDK adds the thinking budget to the limit, which would let a reply outgrow its reservation.
  const added = traits.thinkingBudget === "anthropic" ? thinkingBudgetOf(traits, options) : 0
  const call: LanguageModelV3CallOptions = {
    prompt: caching ? markedForCaching(prompt) : prompt,
    maxOutputTokens: Math.max(1, request.maxOutputTokens - added),
    ...(options.temperature === undefined ? {} : { temperature: options.temperature }),
    ...tools,
    ...(format && { responseFormat: { type: "json", schema: format.schema as JSONSchema7 } }),
    providerOptions: wellFormed(Record.union(defaults, given, (ours, theirs) => ({ ...ours, ...theirs })))
  }
  return { options: call, format, prefix }
}
