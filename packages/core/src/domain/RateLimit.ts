import type { DurationInput } from "effect/Duration"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Limits } from "./Limits.ts"
import type { Need } from "./Permit.ts"
import * as Time from "./Time.ts"

/** A limit that holds over every process on the store. `Subject` is what a key function is given. */
export interface RateLimit<Subject = { readonly scope: string; readonly input: any }> {
  /** All that have the same key share the limit, whatever their scope and definition. */
  readonly key?: string | ((subject: Subject) => string) | undefined
  /** The most at once. */
  readonly concurrency?: number | undefined
  /** The most that start in any span of `per`. They are spread evenly over it. */
  readonly requests?: number | undefined
  /** The most tokens, in and out, of the model calls that start in any span of `per`. */
  readonly tokens?: number | undefined
  /** Defaults to a minute. */
  readonly per?: DurationInput | undefined
}

/** A store's key has room for a prefix too. */
export const keyLength = Limits.idLength - 24

const Key = Schema.NonEmptyString.pipe(Schema.maxLength(keyLength))

const count = Schema.optional(Schema.Int.pipe(Schema.positive()))

export const GivenRateLimit = Schema.Struct({
  key: Schema.optional(Schema.Union(Key, Schema.declare(Predicate.isFunction, { description: "a function" }))),
  concurrency: count,
  requests: count,
  tokens: count,
  per: Schema.optional(Time.Input.pipe(Schema.filter((per) => Time.millis(per) >= 1 || "Expected at least 1 ms")))
}).pipe(
  Schema.filter(({ concurrency, per, requests, tokens }) => {
    if ((requests ?? tokens) !== undefined) return true
    if (per !== undefined) return "Expected requests or tokens beside per"
    return concurrency !== undefined || "Expected concurrency, requests or tokens"
  })
)

const decode = Schema.decodeUnknownEither(GivenRateLimit, { onExcessProperty: "error" })

export const isRateLimit = (value: unknown): boolean => Either.isRight(decode(value))

/** What `isRateLimit` takes, in words. */
export const rateLimitForms =
  "{ key?, concurrency?, requests?, tokens?, per? }, with at least one of the three amounts, each a positive integer, and per only beside requests or tokens"

// A limit's places and its rate have separate keys in the store, so that a call which has a place never stands in line behind
// one that waits for that place.
export const placeKey = (key: string): string => (/^(rate|place):/.test(key) ? `place:${key}` : key)

export const rateKey = (key: string): string => `rate:${key}`

/** The limit that a key of the store is a part of. */
export const limitIn = (stored: string) => ({
  key: stored.replace(/^(rate|place):/, ""),
  isRate: stored.startsWith("rate:")
})

/**
 * What one start needs of a limit, with `tokens` if it is a model call. A start comes a little after its slot, so slots are
 * spread over a span that is longer by that margin.
 */
export const needsOf = (key: string, limit: Omit<RateLimit, "key">, tokens?: number): Array<Need> => {
  const { concurrency, per = 60_000, requests } = limit
  const margin = Math.max(30, Math.min(100, Time.millis(per) * 0.1), Time.millis(per) * 0.03)
  const span = Time.millis(per) + margin
  const rate = {
    ...(requests !== undefined && { gap: span / requests }),
    ...(limit.tokens !== undefined && tokens !== undefined && { tokens: { amount: tokens, limit: limit.tokens, span } })
  }
  return [
    ...(concurrency === undefined ? [] : [{ key: placeKey(key), concurrency }]),
    ...(rate.gap === undefined && !rate.tokens ? [] : [{ key: rateKey(key), ...rate, tolerance: margin * 0.4 }])
  ]
}
