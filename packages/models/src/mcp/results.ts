import type { Model } from "@effect-swarm/core"
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client"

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

/** A result as the model gets it. Servers usually repeat structured content as text, so it is added only if there is none. */
export const partsOf = ({ content, structuredContent }: CallToolResult): ReadonlyArray<Model.ContentPart> => {
  const parts = content.map(partOf)
  const hasText = content.some((block) => block.type === "text")
  return structuredContent && !hasText ? [text(JSON.stringify(structuredContent)), ...parts] : parts
}
