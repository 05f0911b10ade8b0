import type { Model } from "@effect-swarm/core"
import * as Struct from "effect/Struct"
import { Digest } from "./Digest.ts"
import { stampIn } from "./ReplyMetadata.ts"

/** OpenRouter also hangs a turn's reasoning on its first call. */
export const withoutReasoning = (message: Model.AssistantMessage): Model.AssistantMessage => ({
  ...message,
  content: message.content.flatMap((part): ReadonlyArray<Model.AssistantPart> => {
    if (part.type === "reasoning") return []
    if (part.type !== "tool-call" || part.metadata === undefined) return [part]
    return [{ ...part, metadata: Struct.omit(Object(part.metadata), "openrouter") }]
  })
})

/** A message as it is sent after what has the digest `before`, and the digest with it. */
interface Link {
  readonly before: string
  readonly sent: Model.Message
  readonly digest: Digest
  readonly value: string
}

const links = new WeakMap<Model.Message, Link>()

const linkOf = (message: Model.Message, last: Pick<Link, "digest" | "value">): Link => {
  const known = links.get(message)
  if (known?.before === last.value) return known
  const isStale = message.role === "assistant" && stampIn(message, "prefix") !== last.value
  const sent = isStale ? withoutReasoning(message) : message
  const digest = new Digest(last.digest).add(sent)
  const link = { before: last.value, sent, digest, value: digest.value }
  links.set(message, link)
  return link
}

/**
 * Leaves out the reasoning of each turn that was written after something else than now comes before it. `prefix` is the
 * digest of what is sent, for the reply to be stamped with.
 */
export const withBoundThinking = (preamble: unknown, history: ReadonlyArray<Model.Message>) => {
  const digest = new Digest().add(preamble)
  let last = { digest, value: digest.value }
  const messages = history.map((message) => (last = linkOf(message, last)).sent)
  return { messages, prefix: last.value }
}
