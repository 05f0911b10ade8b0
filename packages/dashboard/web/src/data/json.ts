import * as Schema from "effect/Schema"
import { value } from "../../../src/contract/Encodings.ts"

const Value = value("Any value")

/** A character that turns the text around could make a call's arguments read as something else. */
const layOut = (json: unknown) =>
  (JSON.stringify(json, null, 2) ?? "null").replace(
    /\p{Bidi_Control}/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`
  )

/** A value as JSON text that `fromJson` reads back, bytes included. */
export const toJson = (given: unknown): string => layOut(Schema.encodeSync(Value)(given))

/** Throws an error that names `subject`. */
export const fromJson = (text: string, subject: string): unknown => {
  try {
    return Schema.decodeSync(Value)(JSON.parse(text))
  } catch (error) {
    throw new Error(`${subject} must be JSON, with text in double quotes. ${String(error)}`, { cause: error })
  }
}

/** Text that holds a JSON object or list is laid out, and any other is left alone. */
export const tidy = (text: string): string => {
  try {
    return /^[[{]/.test(text) ? layOut(JSON.parse(text)) : text
  } catch {
    return text
  }
}
