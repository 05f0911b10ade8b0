import type { Usage } from "@effect-swarm/core"
import { compact, usd } from "./Format.ts"

export type Bill = Pick<Usage, "usd" | "tokens" | "unpricedCalls"> & { readonly unknown: Pick<Usage, "usd" | "tokens"> }

/** The sum of some usages. Where the run has no driver, what is held was for calls that were lost with it. */
export const billOf = (usages: ReadonlyArray<Usage | undefined>, isDriven: boolean): Bill => {
  const sum = (pick: (usage: Usage) => number) => usages.reduce((total, usage) => total + (usage ? pick(usage) : 0), 0)
  const of = (part: (usage: Usage) => Bill["unknown"]) => ({
    usd: sum((usage) => part(usage).usd + (isDriven ? 0 : usage.held.usd)),
    tokens: sum((usage) => part(usage).tokens + (isDriven ? 0 : usage.held.tokens))
  })
  return {
    ...of((usage) => usage),
    unknown: of(({ unknown }) => unknown),
    unpricedCalls: sum(({ unpricedCalls }) => unpricedCalls)
  }
}

const marked = (total: number, estimated: number) => {
  if (estimated === 0) return usd(total)
  return `${usd(total)} (${usd(estimated) === usd(total) ? "" : `${usd(estimated)} `}estimated)`
}

/** An estimate never passes for a price, and what has no price never for free. */
export const cost = ({ unknown, unpricedCalls, usd: known }: Bill) => {
  if (unpricedCalls === 0) return marked(known, unknown.usd)
  return known === 0 ? "unpriced" : `${marked(known, unknown.usd)} + unpriced`
}

export const tokens = (bill: Bill, show = compact) => `${bill.unknown.tokens > 0 ? "about " : ""}${show(bill.tokens)}`
