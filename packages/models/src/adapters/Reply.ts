import type {
  LanguageModelV3Content,
  LanguageModelV3FinishReason,
  LanguageModelV3Reasoning,
  LanguageModelV3StreamPart,
  LanguageModelV3Text,
  LanguageModelV3Usage
} from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { dig, Fault, inBandFault } from "../Faults.ts"
import type { CommonOptions } from "../Options.ts"
import { endOf, reportedCost, type Signs, usageOf, withSignsIn } from "./Ending.ts"
import { authorOf, textOf } from "./History.ts"
import { streamLimitsOf } from "./StreamLimits.ts"
import { stamped } from "./ReplyMetadata.ts"
import type { Reply, Target } from "./Target.ts"

/** A whole response in the AI SDK's terms, to which the @effect/ai adapter translates too. */
export interface Response {
  readonly content: ReadonlyArray<LanguageModelV3Content>
  readonly finishReason: LanguageModelV3FinishReason
  readonly usage: LanguageModelV3Usage
  readonly signs?: Signs
}

/** Drops the `undefined` fields that the SDKs leave in their objects. */
const json = (value: unknown): unknown => JSON.parse(JSON.stringify(value))

const partOf = (part: LanguageModelV3Content): Model.AssistantPart => {
  const kept = Object.keys(part.providerMetadata ?? {}).length === 0 ? {} : { metadata: json(part.providerMetadata) }
  if (
    part.type === "text" &&
    Object.values(part.providerMetadata ?? {}).some((own) => dig(own, "phase") === "commentary")
  )
    return { type: part.type, text: part.text, commentary: true, ...kept }
  if (part.type === "text" || part.type === "reasoning") return { type: part.type, text: part.text, ...kept }
  if (part.type === "file") {
    const data = new Uint8Array(typeof part.data === "string" ? Buffer.from(part.data, "base64") : part.data)
    return { type: "file", mediaType: part.mediaType, data, ...kept }
  }
  if (part.type === "tool-call" && part.providerExecuted !== true) {
    return {
      type: "tool-call",
      id: part.toolCallId,
      name: part.toolName,
      arguments: part.input.trim() || "{}",
      ...kept
    }
  }
  return { type: "provider", data: json(part) }
}

export const replyOf = (target: Target, response: Response, prefix?: string): Effect.Effect<Reply, Fault> => {
  const content = response.content.map(partOf).filter((part) => part.type !== "text" || part.text || part.metadata)
  const reported = usageOf(response.usage)
  // A reply that has content took output tokens, so a zero stands for a count that the server left out.
  const usage = reported?.outputTokens === 0 && content.length > 0 ? undefined : reported
  const usd = reportedCost(response.usage)
  const bill = { ...(usage && { usage }), ...(usd && { usd }) }
  const { end, why } = endOf(response.finishReason, response.signs ?? {})
  if (end === "refused") return Effect.fail(Fault.Refused({ detail: textOf(content) || why, bill }))
  if (end === "failed") return Effect.fail(Fault.Lost({ detail: `it ended with ${why}`, bill }))
  const stamp = { author: authorOf(target), ...(prefix && { prefix }) }
  return Effect.succeed({
    content: content.map((part) => {
      if (part.type === "tool-call") return stamped(part, { ...stamp, id: part.id })
      return part.type === "reasoning" ? stamped(part, stamp) : part
    }),
    finish: end,
    ...bill,
    isLocal: response.signs?.isLocal,
    rawUsage: response.usage.raw
  })
}

/** Gathers a streamed response, and passes its text on as it arrives. */
export const gather = Effect.fnUntraced(function* (
  stream: Stream.Stream<LanguageModelV3StreamPart, Fault>,
  request: Model.Request,
  options: CommonOptions
) {
  const streamLimits = yield* streamLimitsOf(request, options)
  const content: Array<LanguageModelV3Content> = []
  const open = new Map<string, LanguageModelV3Text | LanguageModelV3Reasoning>()
  const endings: Array<Omit<Response, "content">> = []

  let signs: Signs = {}
  let hasEvents = false
  let hasBegunCall = false
  const orUnreadable = (fault: Fault) =>
    fault._tag === "Lost" && !hasEvents && content.length === 0 ? Fault.Unreadable({ detail: fault.detail }) : fault

  const blockOf = (type: "text" | "reasoning", id: string, fresh: boolean) => {
    const existing = fresh ? undefined : open.get(`${type} ${id}`)
    if (existing !== undefined) return existing
    const block: LanguageModelV3Text | LanguageModelV3Reasoning = { type, text: "" }
    open.set(`${type} ${id}`, block)
    content.push(block)
    return block
  }

  const take = (part: LanguageModelV3StreamPart): void => {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const block = blockOf(part.type.startsWith("text") ? "text" : "reasoning", part.id, part.type.endsWith("start"))
        if ("delta" in part) block.text += part.delta
        if (Object.keys(part.providerMetadata ?? {}).length > 0) block.providerMetadata = { ...part.providerMetadata }
        if (part.type === "text-delta" && part.delta !== "") request.onText?.(part.delta)
        return
      }
      case "tool-result":
        return void (part.preliminary === true || content.push(part))
      case "tool-call":
      case "file":
      case "source":
      case "tool-approval-request":
        return void content.push(part)
      case "raw":
        return void (signs = withSignsIn(signs, part.rawValue))
      case "finish":
        return void endings.push(part)
    }
  }

  yield* Stream.runForEach(stream, (part): Effect.Effect<void, Fault> => {
    if (part.type === "error") return Effect.fail(orUnreadable(inBandFault(part.error)))
    hasEvents ||= part.type === "raw"
    hasBegunCall ||= part.type === "tool-input-start"
    const excess = streamLimits.count(part)
    return excess ? Effect.fail(excess) : Effect.sync(() => take(part))
  }).pipe(
    Effect.raceFirst(streamLimits.silence),
    // Once there is output the call has been billed, whatever the error says.
    Effect.mapError((fault) =>
      (content.length > 0 || hasBegunCall) && fault._tag !== "Endless" ? { ...fault, _tag: "Lost" as const } : fault
    )
  )
  const ending = endings.at(-1)
  // Most SDKs end a stream that was cut short with a finish of their own, which has no reason.
  if (ending === undefined || (ending.finishReason.unified === "other" && ending.finishReason.raw === undefined)) {
    return yield* Effect.fail(orUnreadable(Fault.Lost({ detail: "the stream ended early" })))
  }
  return { content, finishReason: ending.finishReason, usage: ending.usage, signs } satisfies Response
})
