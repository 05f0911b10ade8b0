// Tells from a server's count of a prompt whether it dropped some of it.
import type { Model } from "@effect-swarm/core"
import { tokensInMessages, tokensInText } from "@effect-swarm/core/internal"
import { Digest } from "../adapters/Digest.ts"
import { stamped, stampIn } from "../adapters/ReplyMetadata.ts"

/** No window is smaller, so a call of fewer tokens needs no care. */
export const smallestWindow = 1024

/** A server that cuts a prompt keeps more than this. A smaller count is made up. */
const leastKept = 200

export const partsOf = (messages: ReadonlyArray<Model.Message>): ReadonlyArray<Model.AssistantPart> =>
  messages.flatMap((message) =>
    message.role === "tool" ? message.results.flatMap(({ content }) => content) : message.content
  )

/** Files and past reasoning are left out, as a server may count next to nothing for them. */
export const estimateOf = ({ instructions, messages, tools }: Model.Request): number => {
  const content = partsOf(messages).filter(({ type }) => type === "text" || type === "tool-call")
  return (
    tokensInText(instructions + JSON.stringify(tools)) +
    tokensInMessages([{ role: "assistant", provider: "", content }])
  )
}

const digestOf = ({ instructions, tools }: Model.Request, messages: ReadonlyArray<Model.Message>) =>
  new Digest().add([instructions, tools, messages]).value

/** The server's count for the request before this one, if this one only adds to it. */
const earlierCount = (request: Model.Request) => {
  const at = request.messages.findLastIndex(({ role }) => role === "assistant")
  const reply = request.messages[at]
  const prompt = reply?.role === "assistant" ? stampIn(reply, "prompt") : undefined
  return prompt && prompt.digest === digestOf(request, request.messages.slice(0, at)) ? prompt : undefined
}

/**
 * An estimate is about twice the true count at most, so a count far below it, or one that has not grown with the prompt,
 * is of a prompt that was cut. So may be one that fills a known window, for which the engine never asks.
 */
export const wasCut = (request: Model.Request, estimate: number, usage: Model.TokenUsage, window: number): boolean => {
  const { inputTokens: tokens, outputTokens } = usage
  if (tokens > window * (7 / 8) || tokens + outputTokens > window) return true
  if (tokens < leastKept || Math.max(estimate, tokens) < smallestWindow) return false
  const earlier = earlierCount(request)
  if (!earlier) return tokens < estimate / 3
  const added = estimate - earlier.estimate
  return added >= leastKept ? tokens - earlier.tokens < added / 3 : tokens < earlier.tokens
}

/** The windows that servers which cut prompts have by default. */
const defaultWindows = [2048, 4096]

/** No count shows that only a short task was dropped. This is the default window that may have done so, if any. */
export const suspectedWindow = (request: Model.Request, tokens: number): number | undefined => {
  const start = estimateOf({ ...request, instructions: "", tools: [], messages: request.messages.slice(0, 2) })
  const window = defaultWindows.find((size) => size >= tokens)
  return window && request.messages.length > 1 && tokens + start > window ? window : undefined
}

/** A reply's parts with its prompt's count, for the next request to be held against. */
export const withCount = (request: Model.Request, estimate: number, { content, usage }: Model.Reply) => {
  if (!usage || usage.inputTokens < estimate / 3) return content
  const prompt = { tokens: usage.inputTokens, estimate, digest: digestOf(request, request.messages) }
  return content.map((part) =>
    part.type === "tool-call" || usage.inputTokens >= leastKept ? stamped(part, { prompt }) : part
  )
}
