// A model call's span, as version 1.41 of OpenTelemetry's GenAI conventions has it.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { type AssistantMessage, type AssistantPart, callsOf, type Message, textOf } from "../domain/Message.ts"
import type { TokenUsage } from "../domain/Usage.ts"
import type { Model, Reply, Request } from "../ports/Model.ts"
import type { Execution } from "../runtime/Execution.ts"
import { traceContent, traced } from "../runtime/Tracing.ts"
import * as Json from "../values/Json.ts"
import { toBase64 } from "../values/Value.ts"

/** The conventions' names for providers, where ours and the AI SDK's differ. */
const providerNames = new Map([
  ["google", "gcp.gemini"],
  ["vertex", "gcp.vertex_ai"],
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"]
])

const partOf = (part: AssistantPart): ReadonlyArray<object> => {
  switch (part.type) {
    case "text":
    case "reasoning":
      return [{ type: part.type, content: part.text }]
    case "file": {
      const modality = /^(image|audio|video)\//.exec(part.mediaType)?.[1] ?? "document"
      return [{ type: "blob", modality, mime_type: part.mediaType, content: toBase64(part.data) }]
    }
    case "tool-call": {
      const args = Either.getOrElse(Json.read(part.arguments, ""), () => part.arguments)
      return [{ type: "tool_call", id: part.id, name: part.name, arguments: args }]
    }
    case "provider":
      return []
  }
}

const messageOf = (message: Message) => ({
  role: message.role,
  parts:
    message.role === "tool"
      ? message.results.map(({ content, id }) => ({
          type: "tool_call_response",
          id,
          response: content.every(({ type }) => type === "text") ? textOf(content) : content.flatMap(partOf)
        }))
      : message.content.flatMap(partOf)
})

export const inSpan =
  (execution: Execution, model: Model, request: Request) =>
  <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A, E> => {
    const { definition } = execution
    if (definition.tracing === "off") return call
    const provider = model.provider.replace("effect-ai/", "")
    const name = model.id.startsWith(`${provider}:`) ? model.id.slice(provider.length + 1) : model.id
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": providerNames.get(provider) ?? provider,
      "gen_ai.request.model": name,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
      ...(request.outputSchema && { "gen_ai.output.type": "json" }),
      ...(request.onText && { "gen_ai.request.stream": true })
    }
    const instructions = request.instructions ? [{ type: "text", content: request.instructions }] : []
    const input = () => JSON.stringify(request.messages.map(messageOf))
    return traceContent(definition, "gen_ai.system_instructions", () => JSON.stringify(instructions)).pipe(
      Effect.zipRight(traceContent(definition, "gen_ai.input.messages", input)),
      Effect.zipRight(call),
      traced(definition, `chat ${name}`, () => ({ kind: "client", attributes }), execution)
    )
  }

export const noteUsage = ({ definition }: Execution, usage: TokenUsage | undefined): Effect.Effect<void> => {
  if (definition.tracing === "off" || !usage) return Effect.void
  const counts = {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens
  }
  return Effect.annotateCurrentSpan(Record.filter(counts, (count) => count !== undefined))
}

export const noteReply = ({ definition }: Execution, message: AssistantMessage, finish: Reply["finish"]) => {
  if (definition.tracing === "off") return Effect.void
  const reason = finish === "stop" && callsOf(message).length > 0 ? "tool_call" : finish
  const output = () => JSON.stringify([{ ...messageOf(message), finish_reason: reason }])
  const noted = Effect.annotateCurrentSpan("gen_ai.response.finish_reasons", [reason])
  return Effect.zipRight(noted, traceContent(definition, "gen_ai.output.messages", output))
}
