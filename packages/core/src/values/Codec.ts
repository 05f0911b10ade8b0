import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import type * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import { InvalidValue } from "../domain/TaskErrors.ts"
import * as Defaults from "./Defaults.ts"
import { memoize } from "./Memoize.ts"
import { readable } from "./Readable.ts"
import { explain, misfit, showIssue, showSlip } from "./SchemaErrors.ts"
import type { AnySchema } from "./SchemaTypes.ts"
import * as Standard from "./Standard.ts"
import * as StoredForm from "./StoredForm.ts"
import { is } from "./Thrown.ts"
import { roundedIn, slipsUnder } from "./UnknownFields.ts"
import * as Value from "./Value.ts"
import * as Vast from "./Vast.ts"

type EffectSchema = Schema.Schema<any, any>
type MaybeSchema = AnySchema | undefined

/** An Effect Schema may be a Standard one too, and then still encodes. */
export const isEffectSchema = (schema: unknown): schema is EffectSchema => Schema.isSchema(schema)

export const isSchema = (value: unknown): value is AnySchema => isEffectSchema(value) || Standard.isStandard(value)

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

const codecOf = memoize((schema: EffectSchema) => ({
  encode: Schema.encodeUnknownEither(schema),
  decode: Schema.decodeUnknownEither(schema),
  slipIn: slipsUnder(schema.ast)
}))

const orThrow = (schema: EffectSchema, given: unknown, result: ReturnType<Parse>, subject: string) => {
  const kept = Either.getOrThrowWith(result, (error) => misfit(subject, explain(error)))
  const slip = codecOf(schema).slipIn(given, kept)
  if (slip) throw misfit(subject, showSlip(slip.path, slip.meant))
  return kept
}

const parseGiven = (run: Parse, value: unknown, subject: string, exactly: boolean) => {
  Vast.refuse(value, subject, (view) => Either.getOrUndefined(run(view)))
  return parse(run, value, exactly)
}

/** The form in which to store what code gave. Throws `InvalidValue`, as do the others here. */
export const toEncoded = (schema: MaybeSchema, value: unknown, subject: string): unknown => {
  if (!schema) return value
  if (!isEffectSchema(schema)) return StoredForm.storedFormOf(schema, value, subject)
  return orThrow(schema, value, parseGiven(codecOf(schema).encode, value, subject, false), subject)
}

export const encode = (schema: MaybeSchema, value: unknown, subject: string): Value.Encoded =>
  Value.encode(toEncoded(schema, value, subject), subject)

const decodeWith = (schema: EffectSchema, encoded: unknown, subject: string, exactly: boolean) => {
  const { decode } = codecOf(schema)
  const result = parseGiven(decode, encoded, subject, exactly)
  // An undefined value is stored as null.
  const orUndefined = (error: ParseResult.ParseError) => Either.mapLeft(decode(undefined), () => error)
  return orThrow(schema, encoded, encoded === null ? Either.orElse(result, orUndefined) : result, subject)
}

/** What readers get of a stored value. */
export const fromEncoded = (schema: MaybeSchema, encoded: unknown, subject: string): unknown => {
  if (!schema) return encoded
  return isEffectSchema(schema) ? decodeWith(schema, encoded, subject, false) : Standard.read(schema, encoded, subject)
}

/** Throws if a Schema has made an inexact number of a string's digits. */
export const keepDigits = <A>(given: unknown, kept: A, subject: string): A => {
  const path = roundedIn(given, kept)
  if (path) throw misfit(subject, showIssue(path, "is read as a number, which cannot keep so many digits"))
  return kept
}

/** What code would give for the JSON that a model or a person wrote. If it is `exactly`, an unknown field is a fault. */
export const fromWritten = (schema: MaybeSchema, written: unknown, subject: string, exactly: boolean): unknown => {
  if (!schema) return written
  if (isEffectSchema(schema)) return keepDigits(written, decodeWith(schema, written, subject, exactly), subject)
  keepDigits(written, Standard.check(schema, written, subject, exactly), subject)
  return written
}

/** The JSON that `fromWritten` would take for what code gave. */
export const toWritten = (schema: MaybeSchema, value: unknown, subject: string): unknown => {
  const encoded = toEncoded(schema, value, subject)
  return !schema || isEffectSchema(schema) ? encoded : Value.copy(value, subject, StoredForm.asText)
}

/** A value that is read before it is stored. */
export interface Settled {
  /** What readers get. */
  readonly value: unknown
  /** What to give `encode`, for later readers to get the same. */
  readonly given: unknown
}

export const settle = (schema: MaybeSchema, given: unknown, subject: string): Settled => {
  if (!schema || isEffectSchema(schema)) return { value: given, given }
  const stored = StoredForm.storedFormOf(schema, given, subject)
  return { value: Standard.read(schema, stored, subject), given: stored }
}

/** What stands for a value when it is compared with a repeat, if its stored form can't, as that has defaults in it. */
export const withoutDefaults = (schema: MaybeSchema, given: unknown, encoded: unknown): string | undefined =>
  !schema || isEffectSchema(schema) ? undefined : StoredForm.withoutDefaults(schema, given, encoded, "The value")

/** A stored value as a model reads it. Of a Standard Schema it gets the output. */
export const forModel = (schema: MaybeSchema, text: string, subject: string): string => {
  if (!schema || isEffectSchema(schema)) return text
  const output = Standard.read(schema, Value.decode(text), subject)
  return JSON.stringify(Value.toJson(output, subject, Infinity, readable).json)
}

export const decode = (schema: MaybeSchema, text: string, subject: string): unknown =>
  fromEncoded(schema, Value.decode(text), subject)

/** What a person gives may come in its decoded form or, from a command line or a request, as the JSON that decodes to it. None of it may be dropped. */
export const encodeGiven = (schema: MaybeSchema, value: unknown, subject: string): string => {
  const isDecoded = isEffectSchema(schema) && Either.isRight(parseGiven(codecOf(schema).encode, value, subject, true))
  return encode(schema, isDecoded ? value : fromWritten(schema, value, subject, true), subject).text
}

/** What a repeat of a request must have in place of `encodeGiven`'s text. */
export const saidOf = (schema: MaybeSchema, value: unknown, text: string): string =>
  withoutDefaults(schema, value, Value.decode(text)) ?? text

export const jsonSchemaOf = memoize((schema: AnySchema): Record<string, unknown> => {
  const { $schema: _, ...jsonSchema } = isEffectSchema(schema) ? JSONSchema.make(schema) : Defaults.jsonSchemaOf(schema)
  return jsonSchema
})

/** For the functions here and in `Value`, which throw only `InvalidValue` unless a user's Schema or getter throws. */
export const attempt = <A>(run: () => A): Either.Either<A, InvalidValue> =>
  Either.try({
    try: run,
    catch: (thrown) => (is(thrown, InvalidValue) ? thrown : new InvalidValue({ message: String(thrown) }))
  })
