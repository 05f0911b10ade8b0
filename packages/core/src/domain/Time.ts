import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

/** A duration as it is stored: milliseconds, or text such as "5 seconds". */
export const Stored = Schema.Union(Schema.Number, Schema.String)
export type Stored = typeof Stored.Type

const century = 100 * 365 * 24 * 3_600_000

/** The milliseconds in a `DurationInput`, or nothing if it isn't one. "For ever" is a century, which JSON can hold. */
export const parse = (input: unknown): number | undefined => {
  if (typeof input === "number" && !(input >= 0)) return undefined
  if (typeof input === "string" && input.startsWith("-")) return undefined
  return Option.getOrUndefined(
    Option.map(Duration.decodeUnknown(input), (d) => Math.min(Duration.toMillis(d), century))
  )
}

export const millis = (input: Duration.DurationInput | Stored): number => parse(input) ?? 0

export const show = (milliseconds: number): string => Duration.format(Duration.millis(milliseconds))

/** Accepts any `DurationInput`, and keeps a string as it was written. */
export const Input = Schema.transform(
  Schema.declare((input): input is Duration.DurationInput => parse(input) !== undefined, {
    description: 'a duration, such as 500 or "5 seconds"'
  }),
  Stored,
  { strict: true, decode: (input) => (typeof input === "string" ? input : millis(input)), encode: millis }
)
