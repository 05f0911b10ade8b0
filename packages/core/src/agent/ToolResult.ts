// What a model reads of a tool's result. No code reads it back, so it need not come back as the value that it was.
import * as Either from "effect/Either"
import * as Encoding from "effect/Encoding"
import * as Predicate from "effect/Predicate"
import { filetypemime } from "magic-bytes.js"
import type { AnyTool } from "../definition/Bindings.ts"
import { ContentId } from "../definition/Content.ts"
import { Limits } from "../domain/Limits.ts"
import { type ContentPart, type FilePart, partsOf, Prompt, text } from "../domain/Message.ts"
import { formatCount } from "../text/Format.ts"
import * as Codec from "../values/Codec.ts"
import { readable } from "../values/Readable.ts"
import * as Value from "../values/Value.ts"

/** Bytes up to this many are an id or a hash, and are shown in hex. */
const shortBytes = 64

/** A shorter string may be something that the model has to pass on. */
const longBase64 = 1024

const dataUrl = /^data:([\w.+-]+\/[\w.+-]+)(?:;[\w=-]+){0,4};base64,/

const utf8 = new TextDecoder("utf-8", { fatal: true })

const mediaTypeOf = (data: Uint8Array) => filetypemime(data.subarray(0, 64)).find((type) => type !== "")

const textIn = (data: Uint8Array) => {
  const decoded = Either.getOrUndefined(Either.try(() => utf8.decode(data)))
  return /^%PDF|[^\P{Cc}\t\n\r]/u.test(decoded ?? "") ? undefined : decoded
}

/** The file in a data URL, or in base64 that starts as a known kind of file does. */
const fileIn = (value: string): FilePart | undefined => {
  if (value.length < longBase64 || value.length > 2 * Limits.valueBytes) return undefined
  const [prefix = "", declared] = dataUrl.exec(value) ?? []
  const decoded = (base64: string) => Either.getOrUndefined(Encoding.decodeBase64(base64))
  const start = !declared && /^[\da-z+/]{64}/i.test(value) ? decoded(value.slice(0, 64)) : undefined
  const mediaType = declared ?? (start && mediaTypeOf(start))
  const data = mediaType ? decoded(value.slice(prefix.length)) : undefined
  return mediaType && data ? { type: "file", mediaType, data } : undefined
}

type Secrets = ReadonlyArray<unknown>

/** Text goes to the model as it is, and any other value as JSON, with its files after it. Throws `InvalidValue`. */
const partsOfValue = (result: unknown, secrets: Secrets = []): ReadonlyArray<ContentPart> => {
  const files: Array<FilePart> = []
  let fileBytes = 0
  const attach = (file: FilePart) => {
    fileBytes += file.data.length
    // Past the limit it stays in the value, which is then refused for its size.
    if (fileBytes > Limits.valueBytes) return new Uint8Array(Limits.valueBytes + 1)
    return `[File ${files.push(file)}: ${file.mediaType}, ${formatCount(file.data.length)} bytes]`
  }
  const shown = (given: unknown) => {
    const value = readable(given, secrets)
    if (typeof value === "string") {
      const file = fileIn(value)
      return file ? attach(file) : value
    }
    if (!(value instanceof Uint8Array) || value.length > Limits.valueBytes) return value
    const written = textIn(value)
    if (written !== undefined) return written
    const mediaType = mediaTypeOf(value)
    if (value.length <= shortBytes && !mediaType?.startsWith("image/")) return `0x${Encoding.encodeHex(value)}`
    return attach({ type: "file", mediaType: mediaType ?? "application/octet-stream", data: new Uint8Array(value) })
  }
  const { json } = Value.toJson(result, "result", Limits.valueBytes, shown)
  return [text(typeof json === "string" ? json : JSON.stringify(json)), ...files]
}

/** The model is a result's only reader, so it gets a Standard Schema's output. */
const checked = ({ result: schema }: AnyTool, result: unknown) =>
  Codec.isEffectSchema(schema) ? Codec.toEncoded(schema, result, "result") : Codec.fromEncoded(schema, result, "result")

/** For a result that a client or a person gave, as JSON. */
export const partsOfSupplied = (tool: AnyTool | undefined, json: unknown): ReadonlyArray<ContentPart> => {
  const read = Codec.fromEncoded(tool?.result, json, "The result that was given")
  return partsOfValue(Codec.isEffectSchema(tool?.result) ? json : read)
}

export const partsOfResult = (tool: AnyTool, result: unknown, secrets: Secrets): ReadonlyArray<ContentPart> =>
  Predicate.hasProperty(result, ContentId) && "parts" in result
    ? partsOf(Value.decode(Codec.encode(Prompt, result.parts, "result").text))
    : partsOfValue(checked(tool, result), secrets)
