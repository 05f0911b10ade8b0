import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as MetricLabel from "effect/MetricLabel"
import * as Schema from "effect/Schema"
import type { EventOf } from "../domain/Event.ts"
import type { ModelError } from "../domain/ModelErrors.ts"
import { type Amount, costOf, nothing, TokenUsage, toNanoUsd, toUsd, Usd } from "../domain/Usage.ts"
import { type Model, priceOf, type Reply } from "../ports/Model.ts"
import { memoize } from "../values/Memoize.ts"
import { checkPrice } from "./ModelChecks.ts"

/** What a call cost, as its event has it. */
export type Bill = Pick<EventOf<"model.failed">, "cost" | "surcharge" | "usage">

const tokensMetric = Metric.counter("effect_swarm_tokens", { incremental: true })
const costMetric = Metric.counter("effect_swarm_cost_usd", { incremental: true })

/** A metric finds its counter quickly only for an array of labels that it has seen. */
const labelsOf = memoize((given: ReadonlyArray<MetricLabel.MetricLabel>) =>
  memoize(({ id }: Model) => [MetricLabel.make("model", id), ...given])
)

const isUsage = Schema.is(TokenUsage)
const isUsd = Schema.is(Usd)

const checkedPrice = (model: Model, inputTokens: number) =>
  Effect.flatMap(priceOf(model, inputTokens), (price) => checkPrice(model, price))

/** What a call may cost, by its output limit. */
export interface Quote {
  readonly isPriced: boolean
  readonly estimate: (outputTokens: number) => Amount
  /** How many output tokens to give up, to save this much. */
  readonly tokensFor: (saving: Amount) => number
}

export const quoteOf = (model: Model, inputTokens: number): Effect.Effect<Quote, unknown> =>
  Effect.map(checkedPrice(model, inputTokens), (price) => {
    const { cacheWrite = 0, input = 0, output = 0, reasoning = 0 } = price ?? {}
    const dearest = { input: Math.max(input, cacheWrite), output: Math.max(output, reasoning) }
    return {
      isPriced: price !== undefined,
      estimate: (outputTokens) => ({
        nanoUsd: costOf(dearest, { inputTokens, outputTokens }),
        tokens: inputTokens + outputTokens,
        modelCalls: 1
      }),
      tokensFor: ({ modelCalls, nanoUsd, tokens }) =>
        modelCalls > 0 ? Infinity : Math.max(tokens, nanoUsd && Math.ceil((nanoUsd * 1e6) / toNanoUsd(dearest.output)))
    }
  })

/** Usage or a price that makes no sense, like usage that is absent, gives no cost, which leaves the estimate counted. */
export const billOf = Effect.fnUntraced(function* (
  model: Model,
  { usage, usd }: Pick<Reply, "usage" | "usd">
): Effect.fn.Return<Bill> {
  if (!isUsage(usage)) return {}
  const price = yield* Effect.either(checkedPrice(model, usage.inputTokens))
  if (price._tag === "Left") return { usage }
  const listed = price.right ? costOf(price.right, usage) : 0
  const nanoUsd = isUsd(usd) ? toNanoUsd(usd) : listed
  const cost = { nanoUsd, tokens: usage.inputTokens + usage.outputTokens, modelCalls: 1 }
  const labels = labelsOf(yield* FiberRef.get(FiberRef.currentMetricLabels))(model)
  tokensMetric.unsafeUpdate(cost.tokens, labels)
  costMetric.unsafeUpdate(toUsd(nanoUsd), labels)
  return isUsd(usd) ? { usage, cost, surcharge: Math.max(0, nanoUsd - listed) } : { usage, cost }
})

export const billOfFailure = (model: Model, error: ModelError): Effect.Effect<Bill> =>
  error._tag === "ModelRefusal" || error._tag === "ModelReplyLost" || (error._tag === "ContextOverflow" && error.usage)
    ? billOf(model, error)
    : Effect.succeed({ cost: nothing })
