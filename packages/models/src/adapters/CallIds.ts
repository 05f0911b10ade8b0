import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import { createHash } from "node:crypto"
import type { Traits } from "../Dialects.ts"
import { dig } from "../Faults.ts"
import { stampOf } from "./ReplyMetadata.ts"
import { nameFor } from "./ToolNames.ts"

const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/** Nine letters and digits, which every provider takes. */
const idFrom = (seed: string) =>
  Array.from(createHash("sha256").update(seed).digest().subarray(0, 9), (byte) => alphabet[byte % 62]).join("")

/** OpenRouter ties Gemini's signature to a call by its id. One that names no call belongs to the first. */
const retied = (metadata: unknown, ids: ReadonlyMap<unknown, string>): unknown => {
  const details = dig(metadata, "openrouter", "reasoning_details")
  if (!Array.isArray(details) || ids.size === 0) return metadata
  const [first] = ids.values()
  const isSignature = (detail: unknown) =>
    Predicate.isString(dig(detail, "id")) &&
    (ids.has(dig(detail, "id")) || /gemini/.test(String(dig(detail, "format"))))
  const reasoning_details = details.map((detail) =>
    isSignature(detail) ? { ...detail, id: ids.get(detail.id) ?? first } : detail
  )
  return { ...Object(metadata), openrouter: { ...Object(dig(metadata, "openrouter")), reasoning_details } }
}

const withFirstCallSigned = (content: ReadonlyArray<Model.AssistantPart>, { unsignedCall }: Traits) => {
  const first = unsignedCall && content.find((part) => part.type === "tool-call")
  if (!first || /signature|encrypted/i.test(JSON.stringify(first.metadata ?? {}))) return content
  return content.map((part) => (part === first ? { ...first, metadata: unsignedCall(first.id) } : part))
}

/** Gives each call and its result the id that the provider gave it, if that fits and is not taken, and a name that fits. */
export const withCallIds = (messages: ReadonlyArray<Model.Message>, traits: Traits): Array<Model.Message> => {
  const taken = new Set<string>()
  const byEngineId = new Map<string, string>()
  const assign = (call: Model.ToolCallPart) => {
    let id = stampOf(call).id ?? call.id
    if (id.search(traits.callIds) < 0) id = idFrom(call.id)
    while (taken.has(id)) id = idFrom(call.id + id)
    taken.add(id)
    byEngineId.set(call.id, id)
    return id
  }
  return messages.map((message) => {
    if (message.role === "user") return message
    if (message.role === "tool") {
      const results = message.results.map((result) => ({
        ...result,
        id: byEngineId.get(result.id) ?? result.id,
        name: nameFor(result.name, traits)
      }))
      return { ...message, results }
    }
    const byProviderId = new Map<unknown, string>()
    const renamed = message.content.map((part) => {
      if (part.type !== "tool-call") return part
      const [given, id] = [stampOf(part).id ?? part.id, assign(part)]
      if (!byProviderId.has(given)) byProviderId.set(given, id)
      return { ...part, id, name: nameFor(part.name, traits) }
    })
    const content = renamed.map((part) =>
      part.type === "provider" || part.metadata === undefined
        ? part
        : { ...part, metadata: retied(part.metadata, byProviderId) }
    )
    return { ...message, content: withFirstCallSigned(content, traits) }
  })
}
