import {
  isJSONObject,
  type LanguageModelV3Content,
  type LanguageModelV3StreamPart,
  type SharedV3ProviderMetadata
} from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import type * as AiError from "@effect/ai/AiError"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import type * as AiResponse from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { dig, Fault, messageOf as causeOf, transportFault } from "../Faults.ts"
import { keysAmong } from "../Secrets.ts"
import { argumentsOf, historyFor, textOf, wellFormed } from "./History.ts"
import { silenceOf } from "./StreamLimits.ts"
import { replyOf, type Response } from "./Reply.ts"
import { gather } from "./StreamedReply.ts"
import { parametersOf } from "./Schemas.ts"
import { unstamped } from "./ReplyMetadata.ts"
import type { Target } from "./Target.ts"
import { withBoundThinking } from "./Thinking.ts"

const isOptions = Schema.is(Prompt.ProviderOptions)

const attached = (stored: unknown) => {
  const options = unstamped(stored)
  return isOptions(options) ? { options } : {}
}

const contentPart = (part: Model.ContentPart): Prompt.UserMessagePartEncoded =>
  part.type === "text"
    ? { type: "text", text: part.text, ...attached(part.metadata) }
    : { type: "file", mediaType: part.mediaType, data: part.data, fileName: part.filename }

const assistantPart = (part: Model.AssistantPart): ReadonlyArray<Prompt.AssistantMessagePartEncoded> => {
  if (part.type === "provider") return []
  if (part.type === "reasoning") return [{ type: part.type, text: part.text, ...attached(part.metadata) }]
  if (part.type !== "tool-call") return [contentPart(part)]
  const params = argumentsOf(part.arguments)
  return [{ type: part.type, id: part.id, name: part.name, params, ...attached(part.metadata) }]
}

const messageOf = (message: Model.Message): Prompt.MessageEncoded => {
  if (message.role === "user") return { role: "user", content: message.content.map(contentPart) }
  if (message.role === "assistant") return { role: "assistant", content: message.content.flatMap(assistantPart) }
  return {
    role: "tool",
    content: message.results.map(({ id, name, isError, content }) => ({
      type: "tool-result",
      id,
      name,
      isFailure: isError,
      result: textOf(content),
      providerExecuted: false
    }))
  }
}

/** The parameters accept anything, because @effect/ai would fail the whole call over one bad argument. */
const toolOf = (spec: Model.ToolSpec) =>
  Tool.make(spec.name, { description: spec.description }).setParameters(
    Object.assign(Schema.Unknown.annotations({ jsonSchema: spec.parameters }), { fields: {}, make: identity })
  )

const metadataOf = (part: AiResponse.AnyPart): { providerMetadata: SharedV3ProviderMetadata } => ({
  providerMetadata: Record.filter<string, unknown, SharedV3ProviderMetadata[string]>(
    part.metadata,
    (value) => value !== undefined && isJSONObject(value)
  )
})

const endingOf = (finish: AiResponse.FinishPart | undefined): Omit<Response, "content"> => {
  const { reason = "unknown", usage, metadata } = finish ?? {}
  // @effect/ai-anthropic counts cached tokens beside the input, not in it, and reports cache writes only as metadata.
  const written = dig(metadata, "anthropic", "usage", "cache_creation_input_tokens")
  const cacheWrite = typeof written === "number" ? written : undefined
  const beside = dig(metadata, "anthropic") === undefined ? 0 : (usage?.cachedInputTokens ?? 0) + (cacheWrite ?? 0)
  const total = usage?.inputTokens === undefined ? undefined : usage.inputTokens + beside
  return {
    finishReason: {
      unified: reason === "pause" || reason === "unknown" ? "other" : reason,
      raw: reason === "pause" ? "pause_turn" : reason
    },
    usage: {
      inputTokens: { total, noCache: undefined, cacheRead: usage?.cachedInputTokens, cacheWrite },
      outputTokens: { total: usage?.outputTokens, text: undefined, reasoning: usage?.reasoningTokens }
    }
  }
}

const wholePart = (part: AiResponse.AnyPart) => {
  if (part.type === "file") return [{ type: part.type, mediaType: part.mediaType, data: part.data }]
  if (part.type !== "tool-call") return []
  const input = JSON.stringify(part.params ?? {})
  return [{ type: part.type, toolCallId: part.id, toolName: part.name, input, ...metadataOf(part) }]
}

const replyPart = (part: AiResponse.AnyPart): ReadonlyArray<LanguageModelV3Content> =>
  part.type === "text" || part.type === "reasoning"
    ? [{ type: part.type, text: part.text, ...metadataOf(part) }]
    : wholePart(part)

const streamPart = (part: AiResponse.AnyPart): ReadonlyArray<LanguageModelV3StreamPart> => {
  switch (part.type) {
    case "text-start":
    case "text-end":
    case "reasoning-start":
    case "reasoning-end":
      return [{ type: part.type, id: part.id, ...metadataOf(part) }]
    case "text-delta":
    case "reasoning-delta":
      return [{ type: part.type, id: part.id, delta: part.delta, ...metadataOf(part) }]
    case "tool-params-delta":
      return [{ type: "tool-input-delta", id: part.id, delta: part.delta }]
    case "finish":
      return [{ type: "finish", ...endingOf(part) }]
    case "error":
      return [{ type: "error", error: part.error }]
    case "file":
    case "tool-call":
      return wholePart(part)
    default:
      // It is of no use, and still counts toward the stream's limits.
      return [{ type: "raw", rawValue: undefined }]
  }
}

// These errors hold the request with its key, and their `message` prints it, so only chosen fields are taken.
const faultOf = (error: AiError.AiError): Fault => {
  if (error._tag === "MalformedInput") return Fault.Unsendable({ detail: error.description ?? "malformed input" })
  if (error._tag === "MalformedOutput") {
    return Fault.Lost({ detail: "its data can't be read, or it called a tool that it wasn't offered" })
  }
  if (error._tag === "UnknownError") return Fault.Lost({ detail: error.description ?? "no reason was given" })
  const secrets = keysAmong([...Object.entries(error.request.headers), ...error.request.urlParams])
  const detail = error.description ?? error.reason
  if (error._tag === "HttpRequestError") {
    return error.reason === "Transport"
      ? { ...transportFault(error.cause), secrets }
      : Fault.Unsendable({ detail, secrets })
  }
  const { status, headers } = error.response
  return status < 300
    ? Fault.Lost({ detail: "its data can't be read" })
    : Fault.Status({ status, headers, detail: error.body ?? detail, body: error.body, secrets })
}

const attempt = Effect.fnUntraced(function* (model: LanguageModel.Service, target: Target, request: Model.Request) {
  if (request.providerTools.length > 0) {
    return yield* Effect.fail(Fault.Unsendable({ detail: "providerTools need Models.make or Models.fromAiSdk" }))
  }
  const { options, traits } = target
  const tools = request.tools.map((spec) => wellFormed({ ...spec, parameters: parametersOf(spec.parameters, traits) }))
  const history = yield* Effect.try({
    try: () => historyFor(target, request.messages),
    catch: (error) => Fault.Unsendable({ detail: causeOf(error) })
  })
  const { messages, prefix } =
    traits.thinking === "bound"
      ? withBoundThinking([request.instructions, tools], history)
      : { messages: history, prefix: undefined }
  const call = {
    prompt: wellFormed([
      ...(request.instructions.trim() === "" ? [] : [{ role: "system" as const, content: request.instructions }]),
      ...messages.map(messageOf)
    ]),
    toolkit: {
      tools: Record.fromEntries(tools.map((spec) => [spec.name, toolOf(spec)])),
      handle: () => Effect.dieMessage("The engine runs the tools")
    },
    disableToolCallResolution: true as const
  }
  if (request.onText !== undefined) {
    const parts = model.streamText(call).pipe(Stream.mapError(faultOf), Stream.mapConcat(streamPart))
    const response = yield* gather(request, options, ({ add, silence }) =>
      Stream.runForEach(parts, (part) => {
        const fault = add(part)
        return fault ? Effect.fail(fault) : Effect.void
      }).pipe(Effect.raceFirst(silence))
    )
    return yield* replyOf(target, response, prefix)
  }
  const { content } = yield* model
    .generateText(call)
    .pipe(Effect.mapError(faultOf), Effect.timeoutFail(silenceOf(options, request)))
  const ending = endingOf(content.find((part) => part.type === "finish"))
  return yield* replyOf(target, { content: content.flatMap(replyPart), ...ending }, prefix)
})

/** Makes one request through an @effect/ai model, which is offered the tools but never runs them. */
export const generate: typeof attempt = (...args) =>
  attempt(...args).pipe(
    Effect.catchAllDefect((defect) => Effect.fail(transportFault(defect))),
    // Its spans would record those errors whole.
    Effect.withTracerEnabled(false)
  )
