import * as Predicate from "effect/Predicate"
import { toTaskError } from "./Thrown.ts"
import * as Value from "./Value.ts"

/** One value as JSON can hold it, for a model to read. What is inside it comes next. */
export const readable = (value: unknown, secrets: ReadonlyArray<unknown> = []): unknown => {
  if (typeof value === "function" || typeof value === "symbol") return `[A ${typeof value}]`
  if (value instanceof Uint8Array) return value
  if (value instanceof ArrayBuffer) return new Uint8Array(value)
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value)
  if (typeof value !== "object" || value === null) return value ?? null
  if (Array.isArray(value) || Value.isPlainObject(value)) return value
  if (value instanceof Error) {
    // An HTTP client's error can hold its request, with the key.
    const { _tag, message } = toTaskError(value, secrets)
    return `${_tag}: ${message}`
  }
  if (value instanceof Map && [...value.keys()].every(Predicate.isString)) return Object.fromEntries(value)
  if (value instanceof Map || value instanceof Set) return [...value]
  if (Predicate.hasProperty(value, "toJSON") && typeof value.toJSON === "function") return value.toJSON()
  // A driver's row may be of a class. An object with no fields of its own, such as a Response, would read as empty.
  return Object.keys(value).length > 0 ? { ...value } : value
}
