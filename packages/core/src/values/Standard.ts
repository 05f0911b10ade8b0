// Calling a Standard Schema. The functions here throw `InvalidValue`.
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { differences, type Path } from "./Differences.ts"
import { isContainer, Reading } from "./Reading.ts"
import { misfit, showIssue, showSlip } from "./SchemaErrors.ts"
import type { StandardIssue, StandardResult, StandardSchema } from "./SchemaTypes.ts"
import { toTaskError } from "./Thrown.ts"
import * as Vast from "./Vast.ts"

export type Schema = StandardSchema<unknown>

export const isStandard = (value: unknown): value is Schema =>
  Predicate.hasProperty(value, "~standard") && Predicate.hasProperty(value["~standard"], "validate")

export const pathOf = ({ path = [] }: StandardIssue): Path =>
  Array.from(path, (step) => String(typeof step === "object" ? step.key : step))

export const showIssues = (issues: ReadonlyArray<StandardIssue>): string =>
  Array.from(issues.slice(0, 10), (issue) => showIssue(pathOf(issue), issue.message)).join("; ")

/** A transform may change what it is given. */
const clone = (value: unknown, copies = new Map<object, object>()): unknown => {
  if (!isContainer(value)) return value
  if (copies.has(value)) return copies.get(value)
  const copy: Record<string, any> = Array.isArray(value) ? [...value] : { ...value }
  copies.set(value, copy)
  for (const name of Object.keys(copy)) if (isContainer(copy[name])) copy[name] = clone(copy[name], copies)
  return copy
}

/** Zod also answers with a promise when a transform throws, and its `parse` then throws the same at once. */
const thrownBy = (schema: Schema, value: unknown) => {
  const parse = () =>
    Predicate.hasProperty(schema, "parse") && Predicate.isFunction(schema.parse) && schema.parse(value)
  const thrown = Either.getOrUndefined(Either.flip(Either.try(parse)))
  return thrown instanceof Error && !thrown.constructor.name.includes("Async") ? thrown : undefined
}

const call = (schema: Schema, value: unknown, subject: string): StandardResult<unknown> => {
  const result = schema["~standard"].validate(value)
  if (!Predicate.isPromiseLike(result)) return result
  result.then(undefined, () => {})
  const thrown = thrownBy(schema, value)
  if (thrown) throw misfit(subject, `a function in it threw: ${toTaskError(thrown).message}`)
  const message = `${subject} cannot be checked: its Schema is asynchronous, and only a tool's parameters may wait. Move that check to a handler.`
  throw new InvalidValue({ message })
}

export const validate = (schema: Schema, value: unknown, subject: string): StandardResult<unknown> => {
  Vast.refuse(value, subject, (view) => orThrow(call(schema, view, subject), subject))
  return call(schema, clone(value), subject)
}

export const orThrow = (result: StandardResult<unknown>, subject: string): unknown => {
  if (result.issues) throw misfit(subject, showIssues(result.issues))
  return result.value
}

/** What readers get. */
export const read = (schema: Schema, stored: unknown, subject: string): unknown => {
  const result = validate(schema, stored, subject)
  // An undefined value is stored as null.
  const absent = result.issues && stored === null ? validate(schema, undefined, subject) : result
  return orThrow(absent.issues ? result : absent, subject)
}

/** What the schema looks for in a value whose output is known. It is nothing if a transform takes no proxy. */
export const watch = (schema: Schema, given: unknown, output: unknown, subject: string): Reading | undefined => {
  const reading = new Reading(given)
  // The comparison reads whatever the schema passed on unread.
  const watched = Either.try(() => differences(orThrow(call(schema, reading.view, subject), subject), output))
  return Either.isRight(watched) ? reading : undefined
}

/** Stops at the fields that the schema would drop: all of them if it is `exactly`, and else those that look like a slip. */
export const refuseDropped = (
  reading: Reading | undefined,
  output: unknown,
  subject: string,
  exactly: boolean
): void => {
  const lost = reading?.dropped(output).find(({ meant }) => exactly || meant !== undefined)
  if (lost) throw misfit(subject, lost.meant ? showSlip(lost.path, lost.meant) : showIssue(lost.path, "is unexpected"))
}

/** What readers would get of a value that a model or a person wrote. */
export const check = (schema: Schema, written: unknown, subject: string, exactly: boolean): unknown => {
  const output = read(schema, written, subject)
  if (differences(output, written).length > 0)
    refuseDropped(watch(schema, written, output, subject), output, subject, exactly && isTransparent(output))
  return output
}

/** Whether all that a value holds can be seen. A function or an instance may have kept a part of the input unread. */
export const isTransparent = (root: unknown): boolean => {
  const parts = new Set([root])
  for (const part of parts) {
    if (isContainer(part)) for (const inner of Object.values(part)) parts.add(inner)
    else if (part instanceof Map || part instanceof Set) parts.add([...part])
    else if (Predicate.isObject(part) && ![Date, URL, Uint8Array].some((kind) => part instanceof kind)) return false
  }
  return true
}
