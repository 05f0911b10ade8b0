import type { LanguageModelV3Content, LanguageModelV3FinishReason, LanguageModelV3Usage } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Either from "effect/Either"
import { dig, Fault } from "../Faults.ts"
import { endOf, reportedCost, type Signs, usageOf } from "./Ending.ts"
import { authorOf, textOf } from "./History.ts"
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

export const replyOf = (target: Target, response: Response, prefix?: string): Either.Either<Reply, Fault> => {
  const content = response.content.map(partOf).filter((part) => part.type !== "text" || part.text || part.metadata)
  const reported = usageOf(response.usage)
  // A reply that has content took output tokens, so a zero stands for a count that the server left out.
  const usage = reported?.outputTokens === 0 && content.length > 0 ? undefined : reported
  const usd = reportedCost(response.usage)
  const bill = { ...(usage && { usage }), ...(usd && { usd }) }
  const { end, why } = endOf(response.finishReason, response.signs ?? {})
  if (end === "refused") return Either.left(Fault.Refused({ detail: textOf(content) || why, bill }))
  if (end === "failed") return Either.left(Fault.Lost({ detail: `it ended with ${why}`, bill }))
  const stamp = { author: authorOf(target), ...(prefix && { prefix }) }
  return Either.right({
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
