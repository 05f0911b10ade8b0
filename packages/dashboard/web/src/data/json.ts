import * as Schema from "effect/Schema"
import { value } from "../../../src/contract/Encodings.ts"

const Value = value("Any value")

/** A value as JSON text that `fromJson` reads back, bytes included. */
export const toJson = (given: unknown): string => JSON.stringify(Schema.encodeSync(Value)(given), null, 2) ?? "null"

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
    return /^[[{]/.test(text) ? JSON.stringify(JSON.parse(text), null, 2) : text
  } catch {
    return text
  }
}
