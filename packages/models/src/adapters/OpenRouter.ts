// Mends what OpenRouter's SDK makes of a reply.
import type {
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
  SharedV3ProviderMetadata
} from "@ai-sdk/provider"
import * as Schema from "effect/Schema"
import { dig } from "../Faults.ts"

const orNothing = <A>(schema: Schema.Schema<A>) => Schema.optional(Schema.NullOr(schema))

const areCallDeltas = Schema.is(
  Schema.Array(
    Schema.Struct({
      index: orNothing(Schema.Number),
      id: orNothing(Schema.String),
      function: orNothing(Schema.Struct({ name: orNothing(Schema.String), arguments: orNothing(Schema.String) }))
    })
  )
)

const reasoningIn = (metadata: SharedV3ProviderMetadata | undefined) => {
  const details = metadata?.openrouter?.reasoning_details
  return Array.isArray(details) && details.length > 0
    ? { providerMetadata: { openrouter: { reasoning_details: details } } }
    : undefined
}

/** The SDK loses a signature that has neither a call nor readable reasoning to hang on. */
export const mended = (whole: LanguageModelV3GenerateResult): LanguageModelV3GenerateResult => {
  const reasoning = reasoningIn(whole.providerMetadata)
  return reasoning && !whole.content.some(({ type }) => type === "reasoning" || type === "tool-call")
    ? { ...whole, content: [{ type: "reasoning", text: "", ...reasoning }, ...whole.content] }
    : whole
}

/**
 * Takes one stream's calls from its raw chunks. The SDK moves a call with malformed arguments to the end, and gives it
 * `{}`, on which a tool with optional parameters would run. It also calls a stream with a call in it finished even if it
 * was cut short.
 */
export const mender = (): ((part: LanguageModelV3StreamPart) => ReadonlyArray<LanguageModelV3StreamPart>) => {
  const calls = new Map<number, LanguageModelV3ToolCall>()
  let hasReasoning = false
  return (part) => {
    const hadCalls = calls.size > 0
    const deltas = dig(part, "rawValue", "choices", "0", "delta", "tool_calls")
    for (const { function: written, id, index } of areCallDeltas(deltas) ? deltas : []) {
      const at = index ?? (written?.name ? calls.size : calls.size - 1)
      const call = calls.get(at) ?? {
        type: "tool-call",
        toolCallId: id ?? "",
        toolName: written?.name ?? "",
        input: ""
      }
      calls.set(at, { ...call, input: call.input + (written?.arguments ?? "") })
    }
    // The SDK may be slow to tell that output has begun, after which an error is no longer free.
    if (!hadCalls && calls.size > 0) return [part, { type: "tool-input-start", id: "", toolName: "" }]
    hasReasoning ||= part.type === "reasoning-start"
    if (part.type !== "finish") return part.type === "tool-call" ? [] : [part]
    const reasoning = reasoningIn(part.providerMetadata)
    return [
      ...[...calls.values()].map((call, index) => (index === 0 ? { ...call, ...reasoning } : call)),
      ...(reasoning && !hasReasoning && calls.size === 0
        ? [{ type: "reasoning-end" as const, id: "signature", ...reasoning }]
        : []),
      part.finishReason.raw === undefined ? { ...part, finishReason: { unified: "other", raw: undefined } } : part
    ]
  }
}
