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

/**
 * Leaves out the reasoning of each turn that was written after something else than now comes before it. `prefix` is the
 * digest of what is sent, for the reply to be stamped with.
 */
export const withBoundThinking = (preamble: unknown, history: ReadonlyArray<Model.Message>) => {
  const digest = new Digest().add(preamble)
  const messages = history.map((message) => {
    const isStale = message.role === "assistant" && stampIn(message, "prefix") !== digest.value
    const sent = isStale ? withoutReasoning(message) : message
    digest.add(sent)
    return sent
  })
  return { messages, prefix: digest.value }
}
