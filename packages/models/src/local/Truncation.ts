// Tells from a server's count of a prompt whether it dropped some of it.
import type { Model } from "@effect-swarm/core"
import { tokensInMessages, tokensInText } from "@effect-swarm/core/internal"
import { crc32 } from "node:zlib"
import { Digest } from "../adapters/Digest.ts"
import { stamped, stampIn } from "../adapters/ReplyMetadata.ts"
import { reusing, reusingUnchanged } from "../Reuse.ts"

/** No window is smaller, so a call of fewer tokens needs no care. */
export const smallestWindow = 1024

/** A server that cuts a prompt keeps more than this. A smaller count is made up. */
const leastKept = 200

/** It only has to tell one conversation from another that the same task might have had, so a checksum will do. */
const checksumOf = (piece: unknown) => crc32(JSON.stringify(piece))

const measureOf = reusing((message: Model.Message) => {
  const parts = message.role === "tool" ? message.results.flatMap(({ content }) => content) : message.content
  const content = parts.filter(({ type }) => type === "text" || type === "tool-call")
  const hasFile = parts.some(({ type }) => type === "file")
  return {
    tokens: tokensInMessages([{ role: "assistant", provider: "", content }]),
    hasFile,
    checksum: checksumOf(hasFile ? new Digest().add(message).value : message)
  }
})

const preambleOf = reusingUnchanged((tools: Model.Request["tools"], instructions: string) => ({
  tokens: tokensInText(instructions + JSON.stringify(tools)),
  checksum: checksumOf([instructions, tools])
}))

/** A request, with what its server's count is held against. */
export interface Prompt {
  readonly messages: ReadonlyArray<Model.Message>
  /** Files and past reasoning are left out, as a server may count next to nothing for them. */
  readonly estimate: number
  /** The same for the first two messages alone. */
  readonly start: number
  readonly hasFile: boolean
  /** Of the instructions, the tools and this many messages. */
  readonly digestUpTo: (count: number) => string
}

const noPreamble = preambleOf([], "").tokens

export const promptOf = ({ instructions, messages, tools }: Model.Request): Prompt => {
  const preamble = preambleOf(tools, instructions)
  const measures = messages.map((message) => measureOf(message))
  const tokensIn = (some: typeof measures) => some.reduce((sum, { tokens }) => sum + tokens, 0)
  return {
    messages,
    estimate: preamble.tokens + tokensIn(measures),
    start: noPreamble + tokensIn(measures.slice(0, 2)),
    hasFile: measures.some(({ hasFile }) => hasFile),
    digestUpTo: (count) =>
      measures
        .slice(0, count)
        .reduce((sum, { checksum }) => (Math.imul(sum, 31) + checksum) >>> 0, preamble.checksum)
        .toString(36)
  }
}

/** The server's count for the request before this one, if this one only adds to it. */
const earlierCount = ({ digestUpTo, messages }: Prompt) => {
  const at = messages.findLastIndex(({ role }) => role === "assistant")
  const reply = messages[at]
  const counted = reply?.role === "assistant" ? stampIn(reply, "prompt") : undefined
  return counted && counted.digest === digestUpTo(at) ? counted : undefined
}

/**
 * An estimate is about twice the true count at most, so a count far below it, or one that has not grown with the prompt,
 * is of a prompt that was cut. So may be one that fills a known window, for which the engine never asks.
 */
export const wasCut = (prompt: Prompt, usage: Model.TokenUsage, window: number): boolean => {
  const { estimate } = prompt
  const { inputTokens: tokens, outputTokens } = usage
  if (tokens > window * (7 / 8) || tokens + outputTokens > window) return true
  if (tokens < leastKept || Math.max(estimate, tokens) < smallestWindow) return false
  const earlier = earlierCount(prompt)
  if (!earlier) return tokens < estimate / 3
  const added = estimate - earlier.estimate
  return added >= leastKept ? tokens - earlier.tokens < added / 3 : tokens < earlier.tokens
}

/** The windows that servers which cut prompts have by default. */
const defaultWindows = [2048, 4096]

/** No count shows that only a short task was dropped. This is the default window that may have done so, if any. */
export const suspectedWindow = ({ messages, start }: Prompt, tokens: number): number | undefined => {
  const window = defaultWindows.find((size) => size >= tokens)
  return window && messages.length > 1 && tokens + start > window ? window : undefined
}

/** A reply's parts with its prompt's count, for the next request to be held against. */
export const withCount = ({ digestUpTo, estimate, messages }: Prompt, { content, usage }: Model.Reply) => {
  if (!usage || usage.inputTokens < estimate / 3) return content
  const prompt = { tokens: usage.inputTokens, estimate, digest: digestUpTo(messages.length) }
  return content.map((part) =>
    part.type === "tool-call" || usage.inputTokens >= leastKept ? stamped(part, { prompt }) : part
  )
}
