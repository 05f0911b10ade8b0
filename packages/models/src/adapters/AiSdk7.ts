// AI SDK 7's interface differs from 6's in its files, and in a few kinds of part. This presents one as the other.
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Content,
  LanguageModelV3Message,
  LanguageModelV3StreamPart
} from "@ai-sdk/provider"
import * as Predicate from "effect/Predicate"
import { dig } from "../Faults.ts"

/** A model of AI SDK 7. Its own types need Node 22, so they are not imported. */
export interface LanguageModelV4 {
  readonly specificationVersion: "v4"
  readonly provider: string
  readonly modelId: string
  doGenerate(options: never): PromiseLike<unknown>
  doStream(options: never): PromiseLike<unknown>
}

/** A part that version 6 lacks travels in the metadata of empty reasoning, and so goes back to its own provider only. */
const carrier = "aiSdk7"

const tagged = (data: unknown) => ({ type: "data", data })

type PromptPart = Exclude<LanguageModelV3Message["content"], string>[number]

const promptPart = (part: PromptPart): unknown => {
  if (part.type === "file") return { ...part, data: tagged(part.data) }
  if (part.type === "reasoning") return part.providerOptions?.[carrier] ?? part
  if (part.type !== "tool-result" || part.output.type !== "content") return part
  const value = part.output.value.map((item) =>
    item.type === "image-data" || item.type === "file-data" ? { ...item, type: "file", data: tagged(item.data) } : item
  )
  return { ...part, output: { ...part.output, value } }
}

const optionsOf = (options: LanguageModelV3CallOptions) =>
  ({
    ...options,
    prompt: options.prompt.map((message) =>
      message.role === "system" ? message : { ...message, content: message.content.map(promptPart) }
    )
  }) as never

const inBase64 = (data: unknown) => (data instanceof Uint8Array ? Buffer.from(data).toString("base64") : data)

const replyPart = (part: Record<string, unknown>): unknown => {
  const { providerMetadata, ...rest } = part
  const { data, type } = rest
  if (dig(data, "type") === "url") {
    const url = String(dig(data, "url"))
    return { type: "source", sourceType: "url", id: url, url }
  }
  if (type === "file") return { ...part, data: dig(data, "data") }
  if (type === "ping") return { type: "raw", rawValue: undefined }
  if (type !== "custom" && type !== "reasoning-file") return part
  const kept = { ...rest, ...(type !== "custom" && { data: tagged(inBase64(dig(data, "data"))) }) }
  return {
    type: "reasoning",
    text: "",
    providerMetadata: { [carrier]: { ...kept, providerOptions: providerMetadata } }
  }
}

export const fromV4 = (model: LanguageModelV4): LanguageModelV3 => ({
  specificationVersion: "v3",
  provider: model.provider,
  modelId: model.modelId,
  supportedUrls: {},
  doGenerate: async (options) => {
    const result = (await model.doGenerate(optionsOf(options))) as Awaited<ReturnType<LanguageModelV3["doGenerate"]>>
    return { ...result, content: result.content.map(replyPart) as Array<LanguageModelV3Content> }
  },
  doStream: async (options) => {
    const result = (await model.doStream(optionsOf(options))) as Awaited<ReturnType<LanguageModelV3["doStream"]>>
    const translation = new TransformStream<LanguageModelV3StreamPart, LanguageModelV3StreamPart>({
      transform: (given, parts) => {
        const part = replyPart({ ...given })
        const isCarrier = Predicate.hasProperty(part, "type") && part.type === "reasoning"
        parts.enqueue(
          (isCarrier ? { ...part, type: "reasoning-start", id: carrier } : part) as LanguageModelV3StreamPart
        )
      }
    })
    return { ...result, stream: result.stream.pipeThrough(translation) }
  }
})
