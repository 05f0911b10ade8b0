import * as Schema from "effect/Schema"

/** What limits are counted in. Money is a whole number of billionths of a US dollar. */
export const Amount = Schema.Struct({ nanoUsd: Schema.Number, tokens: Schema.Number, modelCalls: Schema.Number })
export type Amount = typeof Amount.Type

/** An amount as users read it. */
export interface Spend {
  readonly usd: number
  readonly tokens: number
  readonly modelCalls: number
}

/** A ceiling on some of an amount's measures. */
export const Limit = Schema.partial(Amount)
export type Limit = typeof Limit.Type

export const measures = ["nanoUsd", "tokens", "modelCalls"] as const
export type Measure = (typeof measures)[number]

export const nothing: Amount = { nanoUsd: 0, tokens: 0, modelCalls: 0 }

export const add = (a: Amount, b: Amount, times = 1): Amount => ({
  nanoUsd: a.nanoUsd + b.nanoUsd * times,
  tokens: a.tokens + b.tokens * times,
  modelCalls: a.modelCalls + b.modelCalls * times
})

export const subtract = (a: Amount, b: Amount): Amount => add(a, b, -1)

/** The first measure in which `extra` would take `used` past the limit. A measure that `extra` doesn't use never is. */
export const overrun = (limit: Limit, used: Amount, extra: Amount): Measure | undefined =>
  measures.find((measure) => extra[measure] > 0 && used[measure] + extra[measure] > (limit[measure] ?? Infinity))

/** By how much `extra` would take `used` past the limit, in each measure. */
export const excessOf = (limit: Limit, used: Amount, extra: Amount): Amount => {
  const by = (measure: Measure) =>
    extra[measure] > 0 ? Math.max(0, used[measure] + extra[measure] - (limit[measure] ?? Infinity)) : 0
  return { nanoUsd: by("nanoUsd"), tokens: by("tokens"), modelCalls: by("modelCalls") }
}

export const toNanoUsd = (usd: number): number => Math.round(usd * 1e9)

export const toUsd = (nanoUsd: number): number => nanoUsd / 1e9

export const spendOf = ({ modelCalls, nanoUsd, tokens }: Amount): Spend => ({ usd: toUsd(nanoUsd), tokens, modelCalls })

/** The tokens of one model call. Cached tokens are part of `inputTokens`, and reasoning ones of `outputTokens`. */
export const TokenUsage = Schema.Struct({
  inputTokens: Schema.NonNegativeInt,
  outputTokens: Schema.NonNegativeInt,
  cacheReadTokens: Schema.optional(Schema.NonNegativeInt),
  cacheWriteTokens: Schema.optional(Schema.NonNegativeInt),
  reasoningTokens: Schema.optional(Schema.NonNegativeInt)
})
export type TokenUsage = typeof TokenUsage.Type

/** US dollars per million tokens. Cached tokens default to the `input` price, and reasoning ones to `output`. */
export interface Price {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number | undefined
  readonly cacheWrite?: number | undefined
  readonly reasoning?: number | undefined
}

/** What a call costs, in billionths of a dollar, rounded up. */
export const costOf = (price: Price, usage: TokenUsage): number => {
  const { cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = usage
  const lines = [
    [usage.inputTokens - cacheReadTokens - cacheWriteTokens, price.input],
    [cacheReadTokens, price.cacheRead ?? price.input],
    [cacheWriteTokens, price.cacheWrite ?? price.input],
    [usage.outputTokens - reasoningTokens, price.output],
    [reasoningTokens, price.reasoning ?? price.output]
  ] as const
  const total = lines.reduce((sum, [tokens, usd]) => sum + BigInt(Math.max(0, tokens)) * BigInt(toNanoUsd(usd)), 0n)
  return Number((total + 999_999n) / 1_000_000n)
}

export const showMeasure = (measure: Measure, value: number): string =>
  measure === "nanoUsd"
    ? `$${toUsd(value).toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 9 })}`
    : `${value.toLocaleString("en-US")} ${measure === "tokens" ? "tokens" : "model call(s)"}`

/** Says why `extra` does not fit the budget called `name`, if it doesn't. */
export const describeOverrun = (
  name: string,
  limit: Limit,
  used: Amount,
  extra: Amount,
  unknown: Amount = nothing,
  remedy = "Allow it more"
): string | undefined => {
  const measure = overrun(limit, used, extra)
  if (measure === undefined) return undefined
  const [ceiling, spent, needed] = [limit[measure] ?? 0, used[measure], extra[measure]].map((n) =>
    showMeasure(measure, n)
  )
  const overrunning = `${name} is ${ceiling}, with ${spent} used, and the next call reserves ${needed}.`
  if (unknown[measure] === 0 || measure === "modelCalls") return `${overrunning} ${remedy}.`
  const estimates = showMeasure(measure, unknown[measure])
  return `${overrunning} Calls whose reply was lost, or had no usage, count for ${estimates} of that. ${remedy}, or lower the model's maxOutputTokens.`
}

export const Usd = Schema.Number.pipe(Schema.between(0, 9_000_000))

/** A limit as users write it. */
export const Budget = Schema.Struct({
  usd: Schema.optional(Usd),
  tokens: Schema.optional(Schema.NonNegativeInt),
  modelCalls: Schema.optional(Schema.NonNegativeInt)
})

export const limitOf = ({ modelCalls, tokens, usd }: typeof Budget.Type = {}): Limit => ({
  nanoUsd: usd === undefined ? undefined : toNanoUsd(usd),
  tokens,
  modelCalls
})
