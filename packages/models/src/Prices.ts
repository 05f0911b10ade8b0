import type { Model } from "@effect-swarm/core"
import type { ModelPrice, PriceCalculation } from "@pydantic/genai-prices"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Reply } from "./adapters/Target.ts"
import type { Name } from "./Dialects.ts"
import { onFirstUse, reusing } from "./Reuse.ts"

const priceData = onFirstUse(() => import("@pydantic/genai-prices"))

type PriceData = Effect.Effect.Success<typeof priceData>

/** Some prices change with the date or the time of day, at a whole second. */
const entryOf = reusing((name: Name, data: PriceData, baseURL: string | undefined, second: number) => {
  const provider = data.findProvider(
    baseURL === undefined ? { providerId: name.provider } : { providerApiUrl: baseURL }
  )
  // The library also matches parts of names, and would take `openai-proxy` for `openai`.
  if (provider === undefined || (baseURL === undefined && provider.id !== name.provider)) return undefined
  return data.calcPrice({}, name.model, { providerId: provider.id, timestamp: new Date(second * 1000) }) ?? undefined
})

/**
 * A model's entry in the bundled price data, as of now. With `baseURL`, only that address says whose prices apply: a
 * local server may use a hosted model's name.
 */
export const lookUp = (name: Name, baseURL?: string): Effect.Effect<PriceCalculation | undefined> =>
  Effect.flatMap(priceData, (data) =>
    Effect.map(Clock.currentTimeMillis, (now) => entryOf(name, data, baseURL, Math.floor(now / 1000)))
  )

/** A tier's price covers the whole call, once its input is larger than the tier's start. */
const rateAt = (rate: ModelPrice[string], inputTokens: number): number | undefined => {
  if (typeof rate !== "object") return rate
  const reached = rate.tiers.filter((tier) => inputTokens > tier.start).toSorted((a, b) => b.start - a.start)
  return reached[0]?.price ?? rate.base
}

export const priceAt = (entry: PriceCalculation, inputTokens: number, hourCache: boolean): Model.Price | undefined => {
  const rates = entry.model_price
  // The data marks a free model by listing no rates.
  if (Object.keys(rates).length === 0) return { input: 0, output: 0 }
  const rate = (key: string) => rateAt(rates[key], inputTokens)
  const input = rate("input_mtok")
  const output = rate("output_mtok")
  if (input === undefined || output === undefined) return undefined
  return {
    input,
    output,
    cacheRead: rate("cache_read_mtok"),
    cacheWrite: (hourCache ? rate("cache_write_1h_mtok") : undefined) ?? rate("cache_write_mtok"),
    reasoning: rate("output_reasoning_mtok")
  }
}

/** Whether usage in a provider's own form has something with a price of its own: media, searches or an hour's cache. */
const special = /"(IMAGE|AUDIO|VIDEO)"|"(audio_tokens|web_search_requests|ephemeral_1h_input_tokens)":[1-9]/

/** What a call cost by the price data, where its tokens at the model's plain prices don't tell. */
export const exactCost = Effect.fnUntraced(function* (
  { model, provider }: PriceCalculation,
  { rawUsage, usage }: Reply
) {
  if (!special.test(JSON.stringify(rawUsage ?? null))) return undefined
  const data = yield* priceData
  const timestamp = new Date(yield* Clock.currentTimeMillis)
  const response = { model: model.id, modelVersion: model.id, usage: rawUsage, usageMetadata: rawUsage }
  // Each of a provider's interfaces has its own form, and the right one finds the input that the SDK found.
  const costs = (provider.extractors ?? []).map(({ api_flavor }) =>
    Option.liftThrowable(() => data.extractUsage(provider, response, api_flavor).usage)().pipe(
      Option.filter((found) => found["input_tokens"] === usage?.inputTokens),
      Option.flatMap(
        Option.liftThrowable((found) => data.calcPrice(found, model.id, { providerId: provider.id, timestamp }))
      )
    )
  )
  return Option.getOrUndefined(Option.firstSomeOf(costs))?.total_price
})
