// Every figure of what was spent is worded here, so that none passes for exact when it isn't.
import type { RunSummary, Spend, Usage } from "@effect-swarm/core"
import * as Format from "../terminal/Format.ts"

export type Spent = RunSummary["usage"]

export const nothing: Spent = {
  usd: 0,
  tokens: 0,
  modelCalls: 0,
  unknown: { usd: 0, tokens: 0, modelCalls: 0 },
  unpricedCalls: 0
}

const add = (a: Spend, b: Spend): Spend => ({
  usd: a.usd + b.usd,
  tokens: a.tokens + b.tokens,
  modelCalls: a.modelCalls + b.modelCalls
})

/** In a run with no driver, the calls in flight will never be answered, and so count at their estimates. */
export const of = (usage: Usage, isDriven: boolean): Spent =>
  isDriven ? usage : { ...usage, ...add(usage, usage.held), unknown: add(usage.unknown, usage.held) }

const estimated = (whole: number, part: number, show: (amount: number) => string) =>
  part === 0 ? "" : part >= whole ? " (estimated)" : ` (${show(part)} estimated)`

export const cost = ({ unknown, unpricedCalls, usd }: Spent): string => {
  const priced = Format.dollars(usd) + estimated(usd, unknown.usd, Format.dollars)
  if (unpricedCalls === 0) return priced
  return usd > 0 ? `${priced} + unpriced` : "unpriced"
}

export const hasCost = ({ unpricedCalls, usd }: Spent): boolean => usd > 0 || unpricedCalls > 0

/** The calls, the tokens and the cost, of those that there are. */
export const describe = (spent: Spent): string => {
  const { modelCalls, tokens, unknown } = spent
  return [
    ...(modelCalls > 0 ? [Format.plural(modelCalls, "model call")] : []),
    ...(tokens > 0 ? [Format.plural(tokens, "token") + estimated(tokens, unknown.tokens, Format.number)] : []),
    ...(hasCost(spent) ? [cost(spent)] : [])
  ].join(", ")
}
