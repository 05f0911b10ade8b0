import { isRateLimit, isRetry, rateLimitForms, retryForms, SchemaErrors } from "@effect-swarm/core/internal"
import { type Model, ModelRejected } from "@effect-swarm/core"
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { Dialect } from "./Dialects.ts"

/** A model's id or options are wrong. */
export class InvalidModel extends Schema.TaggedError<InvalidModel>()("InvalidModel", {
  message: Schema.String,
  remedies: ModelRejected.fields.remedies
}) {}

export type Secret = string | Redacted.Redacted

export interface CommonOptions {
  /** The most that a reply may hold, reasoning included. Each call reserves this much. */
  readonly maxOutputTokens?: number | undefined
  /** In tokens. By default it comes from the price data. */
  readonly contextWindow?: number | undefined
  /** US dollars per million tokens. By default it comes from the price data. */
  readonly price?: Model.Price | undefined
  /** Replaces these fields of the default manifest. */
  readonly manifest?: Partial<Model.Manifest> | undefined
  /** The engine keeps it over the whole fleet. Its key defaults to the model and its address. */
  readonly rateLimit?: Model.Model["rateLimit"]
  /** How long to wait for a reply, or for the next piece of a streamed one. Default five minutes, and more for a long reply that is not streamed. */
  readonly silenceTimeout?: Duration.DurationInput | undefined
  /** Changes the default backoff, or as a `Schedule` replaces it. `{ attempts: 1 }` never retries. */
  readonly retry?: Model.Retry | undefined
  /** Replaces these fields of what the provider is known to take. */
  readonly dialect?: Partial<Dialect> | undefined
}

export interface CallOptions extends CommonOptions {
  readonly temperature?: number | undefined
  /** The AI SDK's provider options, by provider: `{ openai: { reasoningEffort: "low" } }`. */
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, unknown>>>> | undefined
  /** Whether to mark prompts to Claude for caching. Default true. */
  readonly promptCaching?: boolean | undefined
}

export interface Options extends CallOptions {
  /** Left out, it comes from the provider's usual variable. `undefined` is no key. */
  readonly apiKey?: Secret | undefined
  /** The API's root with its version, such as `http://localhost:11434/v1`. `undefined` is refused. */
  readonly baseURL?: string | undefined
}

interface AdapterOptions {
  /** The name in policies, usage and events. As `provider:model`, it also finds the price. */
  readonly id?: string | undefined
  /** Keys that the adapted model holds, to be removed from its errors. */
  readonly secrets?: ReadonlyArray<Secret> | undefined
}

export interface AiSdkOptions extends CallOptions, AdapterOptions {}

export interface EffectAiOptions extends CommonOptions, AdapterOptions {
  readonly id: string
}

export interface FallbackOptions {
  /** How long a model that has failed comes last. Default one minute. */
  readonly cooldown?: Duration.DurationInput | undefined
}

// Schema's own messages quote the value, which may be a key.
export const must = <A, I>(schema: Schema.Schema<A, I>, what: string) =>
  schema.annotations({ message: () => ({ message: `must be ${what}`, override: true }) })

export const expecting = <A, I>(schema: Schema.Schema<A, I>, what: string) =>
  Schema.optionalWith(must(Schema.UndefinedOr(schema), what), { exact: true })

export const satisfying = (test: (value: unknown) => boolean) => Schema.Unknown.pipe(Schema.filter(test))

const Count = Schema.Int.pipe(Schema.positive())
const Dollars = Schema.Finite.pipe(Schema.nonNegative())
export const Span = satisfying((value) => Option.exists(Duration.decodeUnknown(value), Duration.greaterThan(0)))
export const Key = Schema.declare(
  (value): value is Secret => typeof (Redacted.isRedacted(value) ? Redacted.value(value) : value) === "string"
)
const Words = Schema.Array(Schema.String)

const Flag = expecting(Schema.Boolean, "true or false")

const oneOf = (...choices: readonly [string, ...Array<string>]) =>
  expecting(Schema.Literal(...choices), `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`)

const dialect = {
  files: expecting(Words, 'a list of media types, such as ["image/png"]'),
  filesInResults: Flag,
  callIds: expecting(Schema.instanceOf(RegExp), "a regular expression"),
  userAfterResult: Flag,
  closedTools: oneOf("omitted", "declared", "required"),
  cacheMarks: Flag,
  thinking: oneOf("dropped", "kept", "bound"),
  schemaLimits: expecting(Words, 'a list of JSON Schema keywords, such as ["minimum"]'),
  showsLimits: Flag,
  takesUntyped: Flag,
  outputSchema: oneOf("always", "withoutTools", "never"),
  outputStyle: oneOf("strict", "closed", "any"),
  streamOptions: Flag,
  cutsPrompts: Flag
} satisfies Record<keyof Dialect, unknown>

const common = {
  dialect: expecting(Schema.Object, "an object, such as { files: [] }"),
  maxOutputTokens: expecting(Count, "a positive integer"),
  contextWindow: expecting(Count, "a positive integer"),
  price: expecting(
    Schema.Struct({
      input: Dollars,
      output: Dollars,
      cacheRead: Schema.optional(Dollars),
      cacheWrite: Schema.optional(Dollars),
      reasoning: Schema.optional(Dollars)
    }),
    "{ input, output, cacheRead?, cacheWrite?, reasoning? }, in dollars per million tokens"
  ),
  manifest: expecting(
    Schema.partial(
      Schema.Struct({ strengths: Words, cautions: Words, costClass: Schema.Literal("cheap", "moderate", "expensive") })
    ),
    '{ strengths?: string[], cautions?: string[], costClass?: "cheap" | "moderate" | "expensive" }'
  ),
  rateLimit: expecting(satisfying(isRateLimit), rateLimitForms),
  silenceTimeout: expecting(Span, 'a positive duration, such as "90 seconds"'),
  retry: expecting(satisfying(isRetry), retryForms)
}

const call = {
  ...common,
  temperature: expecting(Schema.Finite.pipe(Schema.nonNegative()), "a number from 0 up"),
  providerOptions: expecting(
    Schema.Record({ key: Schema.String, value: Schema.Record({ key: Schema.String, value: Schema.Unknown }) }),
    'an object of options for each provider, such as { openai: { reasoningEffort: "low" } }'
  ),
  promptCaching: Flag
}

const adapter = {
  id: expecting(Schema.NonEmptyString, "a name such as anthropic:claude-sonnet-4-6"),
  secrets: expecting(Schema.Array(Key), "an array of strings or Redacted strings")
}

/** What is wrong with the options, in one line, or nothing. */
export const faultsOf = <A, I>(schema: Schema.Schema<A, I>, options: unknown): string | undefined => {
  const whole = schema.annotations({ message: () => "must be an object" })
  const checked = Schema.decodeUnknownEither(whole, { errors: "all", onExcessProperty: "error" })(options)
  return Either.isLeft(checked) ? SchemaErrors.explain(checked.left, SchemaErrors.showOption) : undefined
}

const checker =
  <A, I>(schema: Schema.Schema<A, I>) =>
  (options: unknown): void => {
    const faults = faultsOf(schema, options)
    if (faults) throw new InvalidModel({ message: `Bad model options: ${faults}.` })
    const inDialect = faultsOf(Schema.Struct(dialect), Object(options).dialect ?? {})
    if (inDialect) throw new InvalidModel({ message: `Bad dialect: ${inDialect}.` })
  }

export const checkOptions = checker(
  Schema.Struct({
    ...call,
    apiKey: expecting(Key, "a string or a Redacted string"),
    baseURL: expecting(Schema.String, "a string, such as http://localhost:11434/v1")
  })
)

export const checkAiSdkOptions = checker(Schema.Struct({ ...call, ...adapter }))

export const checkEffectAiOptions = checker(Schema.Struct({ ...common, ...adapter, id: Schema.NonEmptyString }))

export const checkFallbackOptions = checker(
  Schema.Struct({
    cooldown: expecting(
      satisfying((value) => Option.isSome(Duration.decodeUnknown(value))),
      'a duration, such as "1 minute"'
    )
  })
)

export const reveal = (secret: Secret): string => (typeof secret === "string" ? secret : Redacted.value(secret)).trim()
