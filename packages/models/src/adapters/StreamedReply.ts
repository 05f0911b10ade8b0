import type {
  LanguageModelV3Content,
  LanguageModelV3Reasoning,
  LanguageModelV3StreamPart,
  LanguageModelV3Text
} from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { Fault, inBandFault } from "../Faults.ts"
import type { CommonOptions } from "../Options.ts"
import { type Signs, withSignsIn } from "./Ending.ts"
import type { Response } from "./Reply.ts"
import { type StreamLimits, streamLimitsOf } from "./StreamLimits.ts"

/** Where a stream's parts go. */
export interface Sink extends Pick<StreamLimits, "begin" | "silence"> {
  /** Gives the fault with which this part ends the stream, if it does. */
  readonly add: (part: LanguageModelV3StreamPart) => Fault | undefined
}

/** Gathers a streamed response, and passes its text on as it arrives. */
export const gather = Effect.fnUntraced(function* (
  request: Model.Request,
  options: CommonOptions,
  read: (sink: Sink) => Effect.Effect<void, Fault>
) {
  const { begin, count, silence } = yield* streamLimitsOf(request, options)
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
        if (part.providerMetadata && Object.keys(part.providerMetadata).length > 0)
          block.providerMetadata = { ...part.providerMetadata }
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

  const add: Sink["add"] = (part) => {
    if (part.type === "error") return orUnreadable(inBandFault(part.error))
    hasEvents ||= part.type === "raw"
    hasBegunCall ||= part.type === "tool-input-start"
    const excess = count(part)
    if (!excess) take(part)
    return excess
  }

  yield* read({ add, begin, silence }).pipe(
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
