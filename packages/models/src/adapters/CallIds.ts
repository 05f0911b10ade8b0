import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import { createHash } from "node:crypto"
import type { Traits } from "../Dialects.ts"
import { dig } from "../Faults.ts"
import { reusing } from "../Reuse.ts"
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

/** A message's calls, each with the id that the provider gave it, if that fits. */
const wantedIn = reusing(({ content }: Model.AssistantMessage, traits: Traits) =>
  content
    .filter((part) => part.type === "tool-call")
    .map((call) => {
      const id = stampOf(call).id ?? call.id
      return { engineId: call.id, wanted: id.search(traits.callIds) < 0 ? idFrom(call.id) : id }
    })
)

/** Takes a conversation's messages in order, and gives the ids to send for the calls or results of each. No two calls get the same. */
export const callIdsFor = (traits: Traits): ((message: Model.Message) => ReadonlyArray<string>) => {
  const taken = new Set<string>()
  const byEngineId = new Map<string, string>()
  return (message) => {
    if (message.role === "user") return []
    if (message.role === "tool") return message.results.map(({ id }) => byEngineId.get(id) ?? id)
    return wantedIn(message, traits).map(({ engineId, wanted }) => {
      let id = wanted
      while (taken.has(id)) id = idFrom(engineId + id)
      taken.add(id)
      byEngineId.set(engineId, id)
      return id
    })
  }
}

/** Gives a message's calls or results those ids, and names that fit. */
export const withCallIds = (message: Model.Message, ids: ReadonlyArray<string>, traits: Traits): Model.Message => {
  if (message.role === "user") return message
  let next = 0
  const renamed = <A extends { readonly id: string; readonly name: string }>(each: A): A => ({
    ...each,
    id: ids[next++] ?? each.id,
    name: nameFor(each.name, traits)
  })
  if (message.role === "tool") return { ...message, results: message.results.map(renamed) }
  const byProviderId = new Map<unknown, string>()
  const parts = message.content.map((part) => {
    if (part.type !== "tool-call") return part
    const [given, call] = [stampOf(part).id ?? part.id, renamed(part)]
    if (!byProviderId.has(given)) byProviderId.set(given, call.id)
    return call
  })
  const content = parts.map((part) =>
    part.type === "provider" || part.metadata === undefined
      ? part
      : { ...part, metadata: retied(part.metadata, byProviderId) }
  )
  return { ...message, content: withFirstCallSigned(content, traits) }
}
