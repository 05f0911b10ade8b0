import { PermitStore } from "@effect-swarm/core"

/** The rules of core's `PermitRates`. `spent` has pairs of a time and the tokens that count until then, latest first. */
export const rates = `
local Rates = {}

function Rates.new() return { requestsAt = 0, tokensAt = 0, gap = 0, spent = {}, heldUntil = 0, easing = 0, resumeAt = 0 } end

function Rates.earliest(rate, need)
  local from, tokens = math.max(now, rate.resumeAt, need.gap and rate.requestsAt - math.max(0, rate.gap - need.gap) or 0), need.tokens
  if not tokens then return from end
  from = math.max(from, rate.tokensAt)
  local left = math.max(0, tokens.limit - tokens.amount)
  for _, pair in ipairs(rate.spent) do
    if pair[1] <= from then break end
    left = left - pair[2]
    if left < 0 then return pair[1] end
  end
  return from
end

function Rates.spend(rate, need, slot, change)
  local tokens, spent, at = need.tokens, rate.spent, 1
  if not tokens then return end
  local step = math.ceil(tokens.span / 100)
  local ending = math.ceil((slot + tokens.span) / step) * step
  while spent[at] and spent[at][1] > ending do at = at + 1 end
  if not spent[at] or spent[at][1] ~= ending then table.insert(spent, at, { ending, 0 }) end
  spent[at][2] = math.max(0, spent[at][2] + change)
  rate.tokensAt = rate.tokensAt + (change * tokens.span) / tokens.limit
end

function Rates.book(rate, need, slot)
  if need.gap then rate.requestsAt, rate.gap = slot + need.gap, need.gap end
  if slot < rate.heldUntil + rate.easing then rate.resumeAt = slot + rate.easing / math.max(10, need.concurrency or 0) end
  if not need.tokens then return end
  while #rate.spent > 0 and rate.spent[#rate.spent][1] <= now do table.remove(rate.spent) end
  rate.tokensAt = math.max(rate.tokensAt, slot - need.tokens.span / 20)
  Rates.spend(rate, need, slot, need.tokens.amount)
end

function Rates.unbook(rate, need, slot)
  if need.gap and rate.requestsAt < slot + 1.5 * need.gap then rate.requestsAt = math.min(rate.requestsAt, slot) end
  if need.tokens then Rates.spend(rate, need, slot, -need.tokens.amount) end
end

function Rates.holdBack(rate, millis)
  if now + millis <= rate.heldUntil then return false end
  rate.heldUntil, rate.easing = now + millis, math.min(millis, ${PermitStore.longestEasing})
  rate.resumeAt = rate.heldUntil
  return true
end

function Rates.idleAt(rate)
  local latest = rate.spent[1] and rate.spent[1][1] or 0
  return math.max(rate.requestsAt, rate.tokensAt, rate.resumeAt, rate.heldUntil + rate.easing, latest)
end
`
