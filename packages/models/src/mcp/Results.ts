import type { Model } from "@effect-swarm/core"
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { isDeepStrictEqual } from "node:util"
import { dig } from "../Faults.ts"
import { mediaRemover } from "./Media.ts"
import { distinctive, repeatsIn } from "./DuplicateContent.ts"

const text = (value: string): Model.ContentPart => ({ type: "text", text: value })

const file = (base64: string, mediaType: string | undefined): Model.ContentPart => ({
  type: "file",
  mediaType: mediaType || "application/octet-stream",
  data: new Uint8Array(Buffer.from(base64, "base64"))
})

const partOf = (block: ContentBlock): Model.ContentPart => {
  switch (block.type) {
    case "text":
      return text(block.text)
    case "image":
    case "audio":
      return file(block.data, block.mimeType)
    case "resource":
      return "text" in block.resource ? text(block.resource.text) : file(block.resource.blob, block.resource.mimeType)
    case "resource_link":
      return text(JSON.stringify(block))
  }
}

/** The structured content as JSON, less what the blocks say already. If they say it all, there is none. */
const restOf = (data: unknown, texts: ReadonlyArray<string>, isBlock: (name: string) => boolean) => {
  const { has, hasUnnamed } = repeatsIn(texts)
  if (!Predicate.isRecord(data)) return hasUnnamed(data) ? undefined : JSON.stringify(data)
  if (texts.length > 0 && has(data)) return undefined
  const isRepeated = (name: string) => isBlock(name) || hasUnnamed(data[name])
  // SDKs wrap a tool's value in one field, such as `result`.
  if (Record.size(data) === 1 && Object.keys(data).every(isRepeated)) return undefined
  return JSON.stringify(
    Record.map(data, (value, name) =>
      JSON.stringify(value).length >= distinctive && isRepeated(name) ? "[given above]" : value
    )
  )
}

/** A result as the model gets it: each file once, and then the structured content that the text doesn't repeat. */
export const partsOf = ({ content, structuredContent }: CallToolResult): ReadonlyArray<Model.ContentPart> => {
  const given = content.map(partOf)
  const withoutMedia = mediaRemover(given)
  const parts = given.map((part) => (part.type === "text" ? text(withoutMedia(part.text)) : part))
  if (structuredContent === undefined) return parts
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []))
  const isBlock = (name: string) =>
    content.length > 0 && [content, content[0]].some((block) => isDeepStrictEqual(block, dig(structuredContent, name)))
  try {
    const rest = restOf(JSON.parse(withoutMedia(JSON.stringify(structuredContent))), texts, isBlock)
    return rest === undefined ? parts : [...parts, text(rest)]
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
    return [...parts, text("[The structured content is nested too deeply to read.]")]
  }
}
