// A Standard Schema only validates, so what is stored must be an input that gives the same output on every read.
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { changingOf, isNow } from "./Defaults.ts"
import { differences, type Path, valueAt } from "./Differences.ts"
import type { Reading } from "./Reading.ts"
import { showIssue } from "./SchemaErrors.ts"
import {
  isTransparent,
  orThrow,
  pathOf,
  read,
  refuseDropped,
  type Schema,
  showIssues,
  validate,
  watch
} from "./Standard.ts"
import * as Value from "./Value.ts"

/** A value that was given, and what the schema made of it. */
interface Given {
  readonly schema: Schema
  readonly subject: string
  readonly value: unknown
  readonly output: unknown
  readonly reading: Reading | undefined
}

/** A `Date`, a `URL` or a `bigint` as the text that a schema may take for it. */
export const asText = (value: unknown): unknown => {
  if (typeof value === "bigint") return String(value)
  const hasText = Predicate.hasProperty(value, "toJSON") && !(value instanceof Uint8Array)
  return hasText && Predicate.isFunction(value.toJSON) ? value.toJSON() : value
}

const givenOf = (schema: Schema, value: unknown, subject: string): Given => {
  const output = orThrow(validate(schema, value, subject), subject)
  const reading = differences(output, value).length > 0 ? watch(schema, value, output, subject) : undefined
  return { schema, subject, value, output, reading }
}

/** A form as it would come back from the store, and where it would then not give the output. */
const tryOut = ({ output, schema, subject }: Given, form: unknown, convert?: typeof asText) =>
  Either.try(() => {
    const stored = Value.copy(form, subject, convert)
    const result = validate(schema, stored, subject)
    return { stored, faults: result.issues ? Array.from(result.issues, pathOf) : differences(result.value, output) }
  }).pipe(Either.getOrElse(() => ({ stored: undefined, faults: [[]] })))

/** An output whose field was renamed may only seem unchanged, because the default for the old name came out the same. */
const asOutput = (given: Given) => {
  const { faults, stored } = tryOut(given, given.output)
  const { output, reading, schema, subject } = given
  return faults.length === 0 && !(reading && watch(schema, stored, output, subject)?.mistakes())
    ? { stored }
    : undefined
}

/** Whether a path lies on the way to one of these, or under one. */
const touches = (faults: ReadonlyArray<Path>) => {
  const exact = new Set(faults.map((path) => JSON.stringify(path)))
  const prefixesOf = (path: Path) =>
    Array.from({ length: path.length + 1 }, (_, end) => JSON.stringify(path.slice(0, end)))
  const onTheWay = new Set(faults.flatMap(prefixesOf))
  return (path: Path) => onTheWay.has(JSON.stringify(path)) || prefixesOf(path).some((prefix) => exact.has(prefix))
}

const aMoment = 2000

/** The input with the defaults that its output shows. One that went through a transform is no input, and is left out again. */
const asInput = (given: Given) => {
  const { output, reading } = given
  if (!reading) return undefined
  const faults: Array<Path> = []
  // The first try finds the defaults that are refused, and the second those that change.
  for (let tries = 0; tries < 3; tries++) {
    const isFaulty = touches(faults)
    const takes = (path: Path, own: unknown) =>
      (Predicate.isNullable(own) || (isNow(valueAt(output, path), aMoment) && !isNow(own, 2 * aMoment))) &&
      !isFaulty(path)
    const tried = tryOut(given, reading.filled(output, takes, isTransparent(output)), asText)
    if (tried.faults.length === 0) return tried
    for (const path of tried.faults) faults.push(path)
  }
  return undefined
}

const unstable = (subject: string, path: Path) =>
  new InvalidValue({
    message: `${subject} would not read back the same: ${showIssue(path, "its Schema gives another value for what can be stored")}. If that is random or the time, give it yourself, or make it a default with no transform after it.`
  })

const asItIs = ({ output, schema, subject, value }: Given) => {
  const stored = Value.copy(value, subject, asText)
  const result = validate(schema, stored, subject)
  if (result.issues) {
    const message = `${subject} cannot be stored, as its Schema does not take it back from JSON: ${showIssues(result.issues)}. Have the Schema take text or a Uint8Array and convert it, as z.coerce.date() does.`
    throw new InvalidValue({ message })
  }
  const [path] = differences(result.value, output)
  if (path) throw unstable(subject, path)
  return { stored }
}

const pathToNow = (value: unknown, margin: number, seen = new Set<unknown>()): Path | undefined => {
  if (isNow(value, margin)) return []
  if (!Predicate.isObject(value) || seen.has(value) || value instanceof Uint8Array) return undefined
  seen.add(value)
  for (const [name, part] of Object.entries(value instanceof Map || value instanceof Set ? [...value] : value)) {
    const path = pathToNow(part, margin, seen)
    if (path) return [name, ...path]
  }
  return undefined
}

/** As a value, or inside a text that the schema parses. */
const mentionsNow = (stored: unknown) =>
  Boolean(
    pathToNow([stored, JSON.stringify(stored)?.match(/\d{10,}|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?/g)], 2 * aMoment)
  )

/** One read may come out the same by chance: within a tick of the clock, or for a default with few values. */
const refuseChance = (given: Given, stored: unknown) => {
  const now = pathToNow(given.output, aMoment)
  if (now && !mentionsNow(stored)) throw unstable(given.subject, now)
  if (!given.reading?.hasMissed() || changingOf(given.schema) || (JSON.stringify(stored)?.length ?? 0) > 10_000) return
  for (let reads = 0; reads < 30; reads++) {
    const [path] = tryOut(given, stored).faults
    if (path) throw unstable(given.subject, path)
  }
}

/** The output if the schema takes that unchanged, and else the input with its defaults. Throws `InvalidValue`. */
export const storedFormOf = (schema: Schema, value: unknown, subject: string): unknown => {
  let given = givenOf(schema, value, subject)
  refuseDropped(given.reading, given.output, subject, false)
  const plain = asOutput(given)
  if (plain) return plain.stored
  let found = asInput(given)
  const changing = given.reading && changingOf(schema)
  if (changing && changing.lacks(found ? found.stored : value)) {
    const filled = changing.fill(value)
    if (!validate(schema, filled, subject).issues) found = asInput((given = givenOf(schema, filled, subject)))
  }
  const { stored } = found ?? asItIs(given)
  refuseChance(given, stored)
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
  const asked = watch(schema, given, output, subject)?.filled(output, () => false, isTransparent(output)) ?? given
  const json = Either.try(() => Value.toJson(asked, subject, Infinity, asText).json)
  return Either.isRight(json) ? Value.canonical(JSON.stringify(json.right)) : undefined
}
