import type { Bill } from "@effect-swarm/core/internal"
import { compact, usd } from "./Format.ts"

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
