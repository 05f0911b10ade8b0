import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Limits } from "../domain/Limits.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { quote } from "../text/Format.ts"
import { leastSize, tooLarge } from "./Vast.ts"

/** A value as stored, and its size: the bytes of its strings, keys and binary data, plus a little for each item. */
export interface Encoded {
  readonly text: string
  readonly size: number
}

// Bytes are stored as {"$bytes": base64}. A user's key of that form gains a "$", so that no value is special.
const bytesKey = "$bytes"
const reservedKey = /^\$+bytes$/

const utf8 = new TextEncoder()

export const byteLength = (text: string): number =>
  text.length > Limits.valueBytes || !/[\u0080-\uffff]/.test(text) ? text.length : utf8.encode(text).length

/** A multiple of 3, so that the pieces need no padding. Encoding at one go takes 60 times the bytes' size in memory. */
const piece = 3 * 4096

export const toBase64 = (bytes: Uint8Array): string =>
  Array.from({ length: Math.ceil(bytes.length / piece) }, (_, index) =>
    btoa(String.fromCharCode(...bytes.subarray(index * piece, (index + 1) * piece)))
  ).join("")

export const isPlainObject = (value: object): value is Record<string, unknown> => {
  const prototype: object | null = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

const typeOf = (value: unknown) => {
  if (value === undefined || typeof value === "number") return String(value)
  return `of type ${typeof value === "object" ? (value?.constructor?.name ?? "object") : typeof value}`
}

const showStep = (step: string | number) =>
  typeof step === "number" ? `[${step}]` : /^[a-z_$][\w$]{0,60}$/i.test(step) ? `.${step}` : `[${quote(step)}]`

/** Counting is far quicker than copying, so a value that turns out to have this many parts is counted first. */
const manyParts = 10_000

/**
 * Checks a value and copies it as plain JSON, each part after `convert` has had it. It stops at the first fault, so its
 * cost is bounded by the limit.
 */
export const toJson = (root: unknown, subject: string, limit: number, convert?: (value: unknown) => unknown) => {
  const path: Array<string | number> = []
  const ancestors: Array<object> = []
  let size = 0
  let parts = 0

  const fault = (problem: string) =>
    new InvalidValue({ message: `${subject}${path.slice(0, 32).map(showStep).join("")} ${problem}` })

  const count = (bytes: number) => {
    size += bytes
    if (size > limit) throw tooLarge(subject, size, limit)
  }

  const visitAt = (step: string | number, value: unknown) => {
    if (++parts === manyParts && limit < Infinity) {
      const least = leastSize(root, limit)
      if (least > limit) throw tooLarge(subject, least, limit)
    }
    path.push(step)
    count(typeof step === "string" ? byteLength(step) + 1 : 1)
    const json = visit(value)
    path.pop()
    return json
  }

  const visitEntries = (object: Record<string, unknown>) => {
    const entries: Array<[string, unknown]> = []
    for (const key of Object.keys(object)) {
      const value = object[key]
      if (value !== undefined) entries.push([reservedKey.test(key) ? `$${key}` : key, visitAt(key, value)])
    }
    return Object.fromEntries(entries)
  }

  const visitInside = (value: Array<unknown> | Record<string, unknown>) => {
    if (ancestors.includes(value)) throw fault("refers to itself, so it cannot be stored.")
    if (ancestors.push(value) > Limits.valueDepth) {
      throw fault(`is nested at least ${ancestors.length} deep, and the limit is ${Limits.valueDepth}.`)
    }
    count(2)
    const json = Array.isArray(value) ? Array.from(value, (item, index) => visitAt(index, item)) : visitEntries(value)
    ancestors.pop()
    return json
  }

  const visit = (given: unknown): unknown => {
    const value = convert ? convert(given) : given
    if (typeof value === "string") count(byteLength(value))
    else if (value === null || typeof value === "boolean" || Number.isFinite(value)) count(1)
    else if (value instanceof Uint8Array) {
      count(value.length)
      return { [bytesKey]: toBase64(value) }
    } else if (typeof value === "object" && (Array.isArray(value) || isPlainObject(value))) return visitInside(value)
    else
      throw fault(
        `is ${typeOf(value)}, which cannot be stored. Use JSON or a Uint8Array, or a Schema that encodes it as those.`
      )
    return value
  }

  const json = visit(root ?? null)
  return { json, size }
}

/** Throws `InvalidValue`, which names `subject` and the path to the fault. */
export const encode = (value: unknown, subject: string, limit: number = Limits.valueBytes): Encoded => {
  const { json, size } = toJson(value, subject, limit)
  return { text: JSON.stringify(json), size }
}

/** For what the engine put together from parts that were checked against the limit one by one. */
export const encodeWhole = (value: unknown, subject: string): string => encode(value, subject, Infinity).text

const mapInside = (value: unknown, visit: (item: unknown) => unknown, rename: (key: string) => string): unknown => {
  if (Array.isArray(value)) return value.map((item) => visit(item))
  if (!Predicate.isRecord(value) || Predicate.isFunction(value["toJSON"])) return value
  return Object.fromEntries(
    Object.entries(value).map(([k, item]) => [reservedKey.test(k) ? rename(k) : k, visit(item)])
  )
}

/** A copy for `JSON.stringify`, with bytes as they are stored. It checks nothing. */
export const wrapBytes = (value: unknown): unknown =>
  value instanceof Uint8Array ? { [bytesKey]: toBase64(value) } : mapInside(value, wrapBytes, (key) => `$${key}`)

const bytesOf = Schema.decodeUnknownSync(Schema.Struct({ [bytesKey]: Schema.Uint8ArrayFromBase64 }), {
  onExcessProperty: "error"
})

/** Undoes `wrapBytes`. It throws for bytes that are not base64, or have other keys beside them. */
export const unwrapBytes = (json: unknown): unknown =>
  Predicate.hasProperty(json, bytesKey) ? bytesOf(json)[bytesKey] : mapInside(json, unwrapBytes, (key) => key.slice(1))

/** Gives a fresh copy of what `encode` was given. The caller names the type that it stored. */
export const decode = <A = unknown>(text: string): A =>
  text.includes(`${bytesKey}"`) ? (unwrapBytes(JSON.parse(text)) as A) : JSON.parse(text)

/** The value as it would come back from a store, each part after `convert` has had it. */
export const copy = (value: unknown, subject: string, convert?: (value: unknown) => unknown): unknown =>
  value === undefined ? value : unwrapBytes(toJson(value, subject, Limits.valueBytes, convert).json)

const sorted = (_key: string, value: unknown) =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
    : value

/** A stored text that is the same for equal values, whatever the order of their keys. */
export const canonical = (text: string): string => JSON.stringify(JSON.parse(text), sorted)

export const same = (a: string, b: string): boolean => a === b || canonical(a) === canonical(b)
