import type { Model } from "@effect-swarm/core"
import type { ModelPrice, PriceCalculation } from "@pydantic/genai-prices"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Name } from "./providers.ts"

/**
 * A model's entry in the bundled price data, as of now. With `baseURL`, only that address says whose prices apply: a
 * local server may use a hosted model's name.
 */
export const lookUp = Effect.fnUntraced(function* (name: Name, baseURL?: string) {
  const data = yield* Effect.promise(() => import("@pydantic/genai-prices"))
  const provider = data.findProvider(
    baseURL === undefined ? { providerId: name.provider } : { providerApiUrl: baseURL }
  )
  // The library also matches parts of names, and would take `openai-proxy` for `openai`.
  if (provider === undefined || (baseURL === undefined && provider.id !== name.provider)) return undefined
  const timestamp = new Date(yield* Clock.currentTimeMillis)
  return data.calcPrice({}, name.model, { providerId: provider.id, timestamp }) ?? undefined
})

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
