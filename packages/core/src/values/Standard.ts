// A Standard Schema only validates, so whatever is stored must be an input that gives the same output on every read.
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"

import { InvalidValue } from "../domain/TaskErrors.ts"
import { differences, type Path, valueAt } from "./Differences.ts"
import { Reading } from "./Reading.ts"
import { misfit, showIssue, showSlip } from "./SchemaErrors.ts"
import type { StandardIssue, StandardResult, StandardSchema } from "./SchemaTypes.ts"
import * as Value from "./Value.ts"

type Schema = StandardSchema<unknown>

export const isStandard = (value: unknown): value is Schema =>
  Predicate.hasProperty(value, "~standard") && Predicate.hasProperty(value["~standard"], "validate")

const pathOf = ({ path = [] }: StandardIssue): Path =>
  Array.from(path, (step) => String(typeof step === "object" ? step.key : step))

export const showIssues = (issues: ReadonlyArray<StandardIssue>): string =>
  Array.from(issues.slice(0, 10), (issue) => showIssue(pathOf(issue), issue.message)).join("; ")

const validate = (schema: Schema, value: unknown, subject: string): StandardResult<unknown> => {
  const result = schema["~standard"].validate(value)
  if (!Predicate.isPromiseLike(result)) return result
  // Zod also answers with a promise when a transform throws.
  result.then(undefined, () => {})
  const message = `${subject} cannot be checked: its Schema is asynchronous, or a function in it threw. Only a tool's parameters may wait. Move that check to a handler.`
  throw new InvalidValue({ message })
}

const orThrow = (result: StandardResult<unknown>, subject: string) => {
  if (result.issues) throw misfit(subject, showIssues(result.issues))
  return result.value
}

/** What readers get. Throws `InvalidValue`, as do the others here. */
export const read = (schema: Schema, stored: unknown, subject: string): unknown => {
  const result = validate(schema, stored, subject)
  // An undefined value is stored as null.
  const absent = result.issues && stored === null ? validate(schema, undefined, subject) : result
  return orThrow(absent.issues ? result : absent, subject)
}

const watch = (schema: Schema, given: unknown, output: unknown, subject: string) => {
  const reading = new Reading(given)
  // The comparison reads whatever the schema passed on unread. A transform may not take a proxy.
  const watched = Either.try(() => differences(orThrow(validate(schema, reading.view, subject), subject), output))
  return Either.isRight(watched) ? reading : undefined
}

/** A `Date`, a `URL` or a `bigint` as the text that a schema may take for it. */
export const asText = (value: unknown): unknown => {
  if (typeof value === "bigint") return String(value)
  const hasText = Predicate.hasProperty(value, "toJSON") && !(value instanceof Uint8Array)
  return hasText && Predicate.isFunction(value.toJSON) ? value.toJSON() : value
}

/** Stops at the fields that the schema would drop: all of them if it is `exactly`, and else those that look like a slip. */
const refuseDropped = (reading: Reading | undefined, output: unknown, subject: string, exactly: boolean) => {
  const lost = reading?.dropped(output).find(({ meant }) => exactly || meant !== undefined)
  if (lost) throw misfit(subject, lost.meant ? showSlip(lost.path, lost.meant) : showIssue(lost.path, "is unexpected"))
}

/** What readers would get of a value that a model or a person wrote. */
export const check = (schema: Schema, written: unknown, subject: string, exactly: boolean): unknown => {
  const output = read(schema, written, subject)
  if (differences(output, written).length > 0)
    refuseDropped(watch(schema, written, output, subject), output, subject, exactly)
  return output
}

/** A default that was filled in stays out of the next try if it lies on the way to one of these faults, or under one. */
const touches = (faults: ReadonlyArray<Path>) => {
  const exact = new Set(faults.map((path) => JSON.stringify(path)))
  const prefixesOf = (path: Path) =>
    Array.from({ length: path.length + 1 }, (_, end) => JSON.stringify(path.slice(0, end)))
  const onTheWay = new Set(faults.flatMap(prefixesOf))
  return (path: Path) => onTheWay.has(JSON.stringify(path)) || prefixesOf(path).some((prefix) => exact.has(prefix))
}

/** Two reads in one millisecond would not show that it comes from the clock. */
const isNow = (value: unknown) => value instanceof Date && Math.abs(Date.now() - value.getTime()) < 1000

const unstable = (subject: string, path: Path) =>
  new InvalidValue({
    message: `${subject} would not read back the same: ${showIssue(path, "its Schema gives another value each time, and does not take that value as its input")}. Give the value yourself, or make it a default that is JSON.`
  })

/** The form to store: the output if the schema takes that unchanged, and else the input, with the output's defaults. */
export const toStored = (schema: Schema, given: unknown, subject: string): unknown => {
  const output = orThrow(validate(schema, given, subject), subject)
  const isUnchanged = differences(output, given).length === 0
  const reading = isUnchanged ? undefined : watch(schema, given, output, subject)
  refuseDropped(reading, output, subject, false)

  const tryOut = (value: unknown, convert?: typeof asText) =>
    Either.try(() => {
      const stored = Value.copy(value, subject, convert)
      const result = validate(schema, stored, subject)
      return { stored, faults: result.issues ? Array.from(result.issues, pathOf) : differences(result.value, output) }
    }).pipe(Either.getOrElse(() => ({ stored: undefined, faults: [[]] })))

  const plain = isUnchanged ? Either.try(() => Value.copy(output, subject)) : undefined
  if (plain && Either.isRight(plain)) return plain.right
  let last = tryOut(output)
  if (last.faults.length === 0) return last.stored

  // A default that goes through a transform is no input. The first try finds those that are refused, the second those that change.
  const faults: Array<Path> = []
  for (let tries = 0; tries < 3; tries++) {
    if (!reading) break
    const isFaulty = touches(faults)
    const takes = (path: Path) => {
      if (!isFaulty(path)) return true
      if (isNow(valueAt(output, path))) throw unstable(subject, path)
      return false
    }
    last = tryOut(reading.filled(output, takes), asText)
    if (last.faults.length === 0) return last.stored
    for (const path of last.faults) faults.push(path)
  }

  const stored = Value.copy(given, subject, asText)
  const result = validate(schema, stored, subject)
  if (result.issues) {
    const message = `${subject} cannot be stored, as its Schema does not take it back from JSON: ${showIssues(result.issues)}. Have the Schema take text and convert it, as z.coerce.date() does.`
    throw new InvalidValue({ message })
  }
  const [path] = differences(result.value, output)
  if (path) throw unstable(subject, path)
  return stored
}

/** What was given, without the fields that the schema drops, if `stored` has more. A repeat has the same, whatever the defaults. */
export const withoutDefaults = (
  schema: Schema,
  given: unknown,
  stored: unknown,
  subject: string
): string | undefined => {
  if (differences(stored, given).every((path) => valueAt(stored, path) === undefined)) return undefined
  const output = read(schema, stored, subject)
  const asked = watch(schema, given, output, subject)?.filled(output, () => false) ?? given
  const json = Either.try(() => Value.toJson(asked, subject, Infinity, asText).json)
  return Either.isRight(json) ? Value.canonical(JSON.stringify(json.right)) : undefined
}

/** Throws if the schema has none. */
export const jsonSchemaOf = ({ "~standard": standard }: Schema): Record<string, unknown> => {
  const converter = Predicate.hasProperty(standard, "jsonSchema") ? standard.jsonSchema : undefined
  if (Predicate.hasProperty(converter, "input") && Predicate.isFunction(converter.input))
    return converter.input({ target: "draft-07" })
  throw new Error(
    "its library offers none. Zod 4 and ArkType do. Wrap one of Valibot in toStandardJsonSchema, from @valibot/to-json-schema."
  )
}
