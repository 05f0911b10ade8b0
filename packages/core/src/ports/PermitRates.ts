// When a key next has a slot. Starts are evenly spaced, and tokens are also summed over each span.
import type { Need } from "../domain/Permit.ts"

/** The longest that starts take to come back after a `HoldBack`, in milliseconds. */
export const longestEasing = 5000

export interface Rate {
  /** The earliest next start by requests, and by tokens. */
  requestsAt: number
  tokensAt: number
  /** What `requestsAt` was set by. A limit that has been raised since need not wait that long. */
  gap: number
  /** Tokens, by the time until which they count, the latest first. */
  spent: ReadonlyArray<readonly [until: number, tokens: number]>
  /** The end of a hold, and the time that starts take to come back after it. */
  heldUntil: number
  easing: number
  /** The earliest next start by that hold. */
  resumeAt: number
}

export const make = (): Rate => ({
  requestsAt: 0,
  tokensAt: 0,
  gap: 0,
  spent: [],
  heldUntil: 0,
  easing: 0,
  resumeAt: 0
})

/** Rounded up to a hundredth of the span, so that a key has few entries. */
const endOf = (slot: number, span: number) => {
  const step = Math.ceil(span / 100)
  return Math.ceil((slot + span) / step) * step
}

/** From `from` on, when the tokens that still count leave room. A call that is larger than the limit needs all of it. */
const roomAt = ({ spent }: Rate, { amount, limit }: NonNullable<Need["tokens"]>, from: number) => {
  let left = Math.max(0, limit - amount)
  for (const [until, tokens] of spent) if (until > from && (left -= tokens) < 0) return until
  return from
}

export const earliest = (rate: Rate, { gap, tokens }: Need, now: number): number => {
  const from = Math.max(now, rate.resumeAt, gap === undefined ? 0 : rate.requestsAt - Math.max(0, rate.gap - gap))
  return tokens ? roomAt(rate, tokens, Math.max(from, rate.tokensAt)) : from
}

/** Adds tokens to those of a slot, or takes some back. */
export const spend = (rate: Rate, { tokens }: Need, slot: number, change: number): void => {
  if (!tokens) return
  const [spent, until] = [new Map(rate.spent), endOf(slot, tokens.span)]
  spent.set(until, Math.max(0, (spent.get(until) ?? 0) + change))
  rate.spent = [...spent].toSorted(([a], [b]) => b - a)
  rate.tokensAt += (change * tokens.span) / tokens.limit
}

export const book = (rate: Rate, need: Need, slot: number, now: number): void => {
  const { concurrency = 0, gap, tokens } = need
  if (gap !== undefined) Object.assign(rate, { requestsAt: slot + gap, gap })
  if (slot < rate.heldUntil + rate.easing) rate.resumeAt = slot + rate.easing / Math.max(10, concurrency)
  if (!tokens) return
  rate.spent = rate.spent.filter(([until]) => until > now)
  // Estimates come back late, so a twentieth of the span may be made up for.
  rate.tokensAt = Math.max(rate.tokensAt, slot - tokens.span / 20)
  spend(rate, need, slot, tokens.amount)
}

/** Only the key's latest slot can be given to another. */
export const unbook = (rate: Rate, need: Need, slot: number): void => {
  if (need.gap !== undefined && rate.requestsAt < slot + 1.5 * need.gap)
    rate.requestsAt = Math.min(rate.requestsAt, slot)
  spend(rate, need, slot, -(need.tokens?.amount ?? 0))
}

/** Gives false if a hold already lasts as long. Otherwise the key's offers must go back, as their slots are given anew. */
export const holdBack = (rate: Rate, millis: number, now: number): boolean => {
  if (now + millis <= rate.heldUntil) return false
  rate.resumeAt = rate.heldUntil = now + millis
  rate.easing = Math.min(millis, longestEasing)
  return true
}

/** From then on it is as good as new. */
export const idleAt = ({ easing, heldUntil, requestsAt, resumeAt, spent, tokensAt }: Rate): number =>
  Math.max(requestsAt, tokensAt, resumeAt, heldUntil + easing, spent[0]?.[0] ?? 0)
