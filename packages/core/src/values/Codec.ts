import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import type * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { explain, showIssue } from "./SchemaErrors.ts"
import { is } from "./Thrown.ts"
import { roundedIn, slipsUnder } from "./UnknownFields.ts"
import * as Value from "./Value.ts"

export type AnySchema = Schema.Schema<any, any>
type MaybeSchema = AnySchema | undefined

export const memoize = <Key extends object, A>(make: (key: Key) => A): ((key: Key) => A) => {
  const made = new WeakMap<Key, A>()
  return (key) => {
    const value = made.get(key) ?? make(key)
    made.set(key, value)
    return value
  }
}

type Parse<A = unknown> = (value: unknown, options?: SchemaAST.ParseOptions) => Either.Either<A, ParseResult.ParseError>

const isSmall = (root: unknown) => {
  const queue = [root]
  for (const value of queue) {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue
    const items = Array.isArray(value) ? value : Object.values(value)
    if (queue.length + items.length > 1000) return false
    queue.push(...items)
  }
  return true
}

const closed: SchemaAST.ParseOptions = { onExcessProperty: "error" }

/**
 * Unless it is `exactly`, unknown fields are dropped, but only as a last resort: a union would else settle for its first
 * member, and lose a field of a later one. A report of every fault of a large value could take far more memory than the
 * value, so that gets only its first.
 */
export const parse = <A>(run: Parse<A>, value: unknown, exactly: boolean) =>
  run(value, closed).pipe(
    Either.orElse((first) => (exactly ? Either.left(first) : run(value))),
    Either.orElse((first) =>
      isSmall(value) ? run(value, { ...(exactly && closed), errors: "all" }) : Either.left(first)
    )
  )

const codecOf = memoize((schema: AnySchema) => ({
  encode: Schema.encodeUnknownEither(schema),
  decode: Schema.decodeUnknownEither(schema),
  slipIn: slipsUnder(schema.ast)
}))

export const misfit = (subject: string, problem: string): InvalidValue =>
  new InvalidValue({ message: `${subject} does not fit its Schema: ${problem}` })

const orThrow = (schema: AnySchema, given: unknown, result: ReturnType<Parse>, subject: string) => {
  const kept = Either.getOrThrowWith(result, (error) => misfit(subject, explain(error)))
  const slip = codecOf(schema).slipIn(given, kept)
  if (slip)
    throw misfit(subject, showIssue(slip.path, `is unexpected, and would be dropped. Write it as ${slip.meant}`))
  return kept
}

/** The form in which a value is stored. Throws `InvalidValue`, as do the others here. */
export const toEncoded = (schema: MaybeSchema, value: unknown, subject: string): unknown =>
  schema ? orThrow(schema, value, parse(codecOf(schema).encode, value, false), subject) : value

export const encode = (schema: MaybeSchema, value: unknown, subject: string): Value.Encoded =>
  Value.encode(toEncoded(schema, value, subject), subject)

/** If it is `exactly`, any field that the Schema doesn't know is a fault. */
export const fromEncoded = (schema: MaybeSchema, encoded: unknown, subject: string, exactly = false): unknown => {
  if (!schema) return encoded
  const { decode } = codecOf(schema)
  const result = parse(decode, encoded, exactly)
  // An undefined value is stored as null.
  const orUndefined = (error: ParseResult.ParseError) => Either.mapLeft(decode(undefined), () => error)
  return orThrow(schema, encoded, encoded === null ? Either.orElse(result, orUndefined) : result, subject)
}

/** Throws if a Schema has made an inexact number of a string's digits. */
export const keepDigits = <A>(given: unknown, kept: A, subject: string): A => {
  const path = roundedIn(given, kept)
  if (path) throw misfit(subject, showIssue(path, "is read as a number, which cannot keep so many digits"))
  return kept
}

/** `fromEncoded`, for what a model or a person wrote. */
export const fromWritten = (schema: MaybeSchema, written: unknown, subject: string, exactly: boolean): unknown =>
  keepDigits(written, fromEncoded(schema, written, subject, exactly), subject)

export const decode = (schema: MaybeSchema, text: string, subject: string): unknown =>
  fromEncoded(schema, Value.decode(text), subject)

/** What a person gives may come in its decoded form or, from a command line or a request, as the JSON that decodes to it. None of it may be dropped. */
export const encodeGiven = (schema: MaybeSchema, value: unknown, subject: string): string => {
  const isDecoded = !schema || Either.isRight(codecOf(schema).encode(value, closed))
  return encode(schema, isDecoded ? value : fromWritten(schema, value, subject, true), subject).text
}

export const jsonSchemaOf = memoize((schema: AnySchema): Record<string, unknown> => {
  const { $schema: _, ...jsonSchema } = JSONSchema.make(schema)
  return jsonSchema
})

/** For the functions here and in `Value`, which throw only `InvalidValue` unless a user's Schema or getter throws. */
export const attempt = <A>(run: () => A): Either.Either<A, InvalidValue> =>
  Either.try({
    try: run,
    catch: (thrown) => (is(thrown, InvalidValue) ? thrown : new InvalidValue({ message: String(thrown) }))
  })
