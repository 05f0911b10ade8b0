import { Json, Text } from "@effect-swarm/core/internal"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { value } from "../../../src/contract/Encodings.ts"

const Value = value("Any value")

const layOut = (json: unknown) => JSON.stringify(json, null, 2) ?? "null"

/** A value as JSON text that `fromJson` reads back, bytes included. It is escaped here, as it also fills fields. */
export const toJson = (given: unknown): string => Text.multiline(layOut(Schema.encodeSync(Value)(given)))

/** Throws an error that names `subject`. */
export const fromJson = (text: string, subject: string): unknown => {
  try {
    return Schema.decodeSync(Value)(Json.parse(text))
  } catch (error) {
    if (Predicate.isTagged(error, "InexactNumber")) throw error
    throw new Error(`${subject} must be JSON, with text in double quotes. ${String(error)}`, { cause: error })
  }
}

/** Text that holds a JSON object or list is laid out, unless that would round a number. Any other is left alone. */
export const tidy = (text: string): string => {
  try {
    return /^[[{]/.test(text) ? layOut(Json.parse(text)) : text
  } catch {
    return text
  }
}
