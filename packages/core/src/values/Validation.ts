import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ParseError } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { InvalidInput } from "../domain/RunErrors.ts"
import { explain, issuesOf } from "./SchemaErrors.ts"
import { is, toTaskError } from "./Thrown.ts"

export const Count = Schema.Int.pipe(Schema.positive())

/** Makes a check that throws `InvalidInput`. It refuses unknown fields, as a misspelt limit would be no limit. */
export const checker = <A, I>(schema: Schema.Schema<A, I>) => {
  const decode = Schema.decodeUnknownEither(schema, { errors: "all", onExcessProperty: "error" })
  const refuse = (subject: string) => (error: ParseError) =>
    new InvalidInput({ message: `${subject}: ${explain(error)}`, issues: issuesOf(error) })
  return (value: unknown, subject: string): A => Either.getOrThrowWith(decode(value), refuse(subject))
}

export const invalidInputOf = (thrown: unknown): InvalidInput =>
  is(thrown, InvalidInput) ? thrown : new InvalidInput({ message: toTaskError(thrown).message })

/** Runs checks that throw, as an Effect. */
export const validated = <A>(check: () => A): Effect.Effect<A, InvalidInput> =>
  Effect.try({ try: check, catch: invalidInputOf })
