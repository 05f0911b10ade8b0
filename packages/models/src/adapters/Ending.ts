// How a reply ended, and what it used.
import type { LanguageModelV3FinishReason, LanguageModelV3Usage } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { dig } from "../Faults.ts"

/** What a response's body, or a chunk of it, says that its SDK leaves out. */
export interface Signs {
  readonly refusal?: string
  /** The reason that a gateway passed on, or the status of a whole response. */
  readonly reason?: string
  readonly isLocal?: boolean
}

export const withSignsIn = (signs: Signs, body: unknown): Signs => {
  const choice = dig(body, "choices", "0")
  const refusal = dig(choice, "message", "refusal") ?? dig(choice, "delta", "refusal")
  const response = dig(body, "type") === "response.incomplete" ? dig(body, "response") : body
  const reason = dig(choice, "native_finish_reason") ?? (dig(response, "output") ? dig(response, "status") : undefined)
  return {
    ...signs,
    ...(Predicate.isString(refusal) && refusal && { refusal: ((signs.refusal ?? "") + refusal).slice(0, 1000) }),
    ...(Predicate.isString(reason) && { reason }),
    ...((dig(body, "system_fingerprint") === "fp_ollama" || dig(body, "timings") !== undefined) && { isLocal: true })
  }
}

const refusals = /refusal|safety|prohibited|recitation|blocklist|content.filter/i
const failures =
  /error|abort|cancel|fail|malformed|unexpected|insufficient|interrupt|too_many|missing|^(other|language|incomplete|in_progress|queued)$/i
const cuts = /^(model_length|max_length|max_tokens)$/i
const pauses = /^(pause_turn|compaction)$/

/** The SDKs call each reason that they don't know `other`. Of those, only these mean that the reply is whole. */
const stops = /^(stop(_sequence)?|end(_turn)?|eos(_token)?|completed?|finished|(tool|function).(calls?|use)|unknown|)$/i

export const endOf = (
  { raw = "", unified }: LanguageModelV3FinishReason,
  { reason = "", refusal }: Signs
): { readonly end: Model.Reply["finish"] | "refused" | "failed"; readonly why: string } => {
  const why =
    [reason, raw].find((each) => refusals.test(each)) ??
    [reason, raw].find((each) => failures.test(each)) ??
    (raw || unified)
  if (unified === "content-filter" || refusal || refusals.test(why)) return { end: "refused", why: refusal ?? why }
  if (unified === "length" || cuts.test(raw)) return { end: "length", why }
  if (pauses.test(raw)) return { end: "paused", why }
  const isFailed =
    unified === "error" || (why !== unified && failures.test(why)) || (unified === "other" && !stops.test(raw))
  return { end: isFailed ? "failed" : "stop", why }
}

const isCount = (count: unknown): count is number => Number.isSafeInteger(count) && Number(count) >= 0

const countAt = (raw: unknown, name: string) => {
  const count = dig(raw, name)
  return isCount(count) ? count : 0
}

export const usageOf = ({
  inputTokens: input,
  outputTokens: output,
  raw
}: LanguageModelV3Usage): Model.TokenUsage | undefined => {
  // Some SDKs fill in zeros for a server that reports nothing, and no real request has no input.
  if (!isCount(input.total) || input.total === 0 || !isCount(output.total)) return undefined
  // Gemini counts what its own tools read beside the prompt.
  const inputTokens = Math.max(input.total, countAt(raw, "promptTokenCount") + countAt(raw, "toolUsePromptTokenCount"))
  // Some servers count reasoning only in the total.
  const hidden = Math.max(0, countAt(raw, "total_tokens") - inputTokens - output.total)
  const details = {
    cacheReadTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
    reasoningTokens: Math.max(output.reasoning ?? 0, hidden)
  }
  return {
    inputTokens,
    outputTokens: output.total + hidden,
    ...Record.filter(details, (count) => isCount(count) && count > 0)
  }
}

/** What a gateway says that it charged. With the user's own key, that is only its fee. A zero may mean that it doesn't know. */
export const reportedCost = ({ raw }: LanguageModelV3Usage): number | undefined => {
  const upstream = dig(raw, "is_byok") === true ? dig(raw, "cost_details", "upstream_inference_cost") : 0
  const total = [dig(raw, "cost"), upstream].filter(Predicate.isNumber).reduce((sum, usd) => sum + usd, 0)
  return total > 0 ? total : undefined
}
