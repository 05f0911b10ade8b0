import { PermitStore } from "@effect-swarm/core"
import * as Script from "../Script.ts"
import { rates } from "./Rates.ts"
import { sorting } from "./Sorting.ts"
import { tickets } from "./Tickets.ts"

const { horizon, lead, mostAtOnce } = PermitStore

/** A key is named by a need, or anything else with its digest as `key` and its JSON text as `name`. */
const offering = `
-- The keys that this exchange has yet to look at, and the tickets whose runs to wake, each in order.
local changed, isChanged, woken, wakings = {}, {}, {}, 0

local function change(named)
  local key = keys.get(named.key) or { id = named.key, name = named.name, rate = Rates.new(), holders = 0, waiters = 0 }
  keys.set(key.id, key)
  if not isChanged[key] then isChanged[key], changed[#changed + 1] = true, key end
  return key
end

local function extend(ticket) ticket.expiresAt = math.max(now, math.ceil(ticket.slot)) + ticket.lease.ttl end

local function lineUp(ticket, named)
  local key = change(named)
  ticket.state, ticket.line, ticket.expiresAt, woken[ticket] = 'waiting', key.id, nil, nil
  write('ZADD', lineKey(key), 0, ticket.scope .. placeOf(ticket))
  key.waiters = key.waiters + 1
end

local function leaveLine(key, place)
  write('ZREM', lineKey(key), place)
  key.waiters = key.waiters - 1
end

local function wake(ticket, state)
  ticket.state, ticket.offeredAt, ticket.isTold, wakings = state, now, false, wakings + 1
  extend(ticket)
  woken[ticket] = woken[ticket] or wakings
end

local function earliest(need)
  local key = keys.get(need.key)
  return key and Rates.earliest(key.rate, need) or now
end

local function book(ticket)
  ticket.slot = now
  for _, need in ipairs(ticket.needs) do ticket.slot = math.max(ticket.slot, earliest(need)) end
  for _, need in ipairs(ticket.needs) do
    local key = change(need)
    Rates.book(key.rate, need, ticket.slot)
    key.holders = key.holders + 1
  end
end

local function withdrawOffer(ticket)
  if ticket.state ~= 'offered' then return end
  for _, need in ipairs(ticket.needs) do write('ZREM', offersKey({ id = need.key }), ticket.id) end
end

local function strip(ticket, needs, isUnused)
  withdrawOffer(ticket)
  for _, need in ipairs(needs) do
    local key = change(need)
    key.holders = math.max(0, key.holders - 1)
    if isUnused then Rates.unbook(key.rate, need, ticket.slot) end
  end
end

local function remove(ticket)
  ticket.state, ticket.expiresAt, woken[ticket] = nil, nil, nil
  tickets.set(ticket.id, nil)
end

local function roomAt(need)
  local key = keys.get(need.key)
  if not key then return now end
  return key.holders >= (need.concurrency or math.huge) and math.huge or earliest(need) - ${horizon}
end

local function firstNeed(ticket, isWanted)
  for _, need in ipairs(ticket.needs) do
    if isWanted(need) then return need end
  end
end

local function nextIn(key)
  while key.waiters > 0 do
    local place = key.turn and firstFrom(lineKey(key), past(key.turn)) or firstFrom(lineKey(key), '-')
    local ticket = place and tickets.get(string.sub(place, 58))
    if ticket then return ticket, place end
    if place then leaveLine(key, place) else key.waiters = 0 end
  end
end

local function serve(key)
  for steps = 0, ${mostAtOnce} do
    local ticket, place = nextIn(key)
    if not ticket then break end
    local at = roomAt(firstNeed(ticket, function(need) return need.key == key.id end) or { key = key.id })
    if at > now or steps == ${mostAtOnce} then return math.max(at, now) end
    touch(ticket)
    key.turn = ticket.scope
    leaveLine(key, place)
    local lacking = firstNeed(ticket, function(need) return roomAt(need) > now end)
    if lacking then
      lineUp(ticket, lacking)
    else
      book(ticket)
      wake(ticket, 'offered')
      for _, need in ipairs(ticket.needs) do write('ZADD', offersKey({ id = need.key }), 0, ticket.id) end
    end
  end
  return key.holders > 0 and math.huge or Rates.idleAt(key.rate)
end

local function serveChanged()
  for _, key in ipairs(changed) do
    local lookAt = serve(key)
    isChanged[key] = nil
    local isIdle = key.waiters + key.holders == 0 and lookAt <= now
    if isIdle then keys.set(key.id, nil) end
    if isIdle or lookAt == math.huge then lookAt = nil end
    if lookAt ~= key.lookAt then
      if lookAt then write('ZADD', looks, score(lookAt), key.id) else write('ZREM', looks, key.id) end
    end
    key.lookAt = lookAt
  end
  changed = {}
end

local function lapse(ticket)
  touch(ticket)
  if ticket.state ~= 'lapsed' then strip(ticket, ticket.needs, ticket.state == 'offered') end
  if ticket.isTold then remove(ticket) else wake(ticket, 'lapsed') end
end

local function sweep()
  local function passed(key) return ipairs(call('ZRANGE', key, '-inf', int(now), 'BYSCORE', 'LIMIT', 0, ${mostAtOnce})) end
  for _, place in passed(expiries) do
    local ticket = tickets.get(string.sub(place, 15))
    if ticket and placeOf(ticket) == place then lapse(ticket) else write('ZREM', expiries, place) end
  end
  for _, id in passed(looks) do
    if keys.get(id) then change({ key = id }) else write('ZREM', looks, id) end
  end
  serveChanged()
end
`

const operations = `
local function find(id)
  local ticket = tickets.get(id)
  if ticket and ticket.expiresAt and ticket.expiresAt <= now then lapse(ticket) end
  return tickets.get(id)
end

local function enter(operation)
  local ticket = { id = operation.id, run = operation.run, scope = operation.scope, needs = operation.needs }
  ticket.serial, ticket.slot, ticket.offeredAt, ticket.isTold = nextSerial(), 0, 0, false
  if not operation.isUrgent then ticket.serial = ticket.serial + 2 ^ 46 end
  touch(ticket)
  local hasLine = function(need) return keys.get(need.key) and keys.get(need.key).waiters > 0 end
  lineUp(ticket, firstNeed(ticket, hasLine) or ticket.needs[1] or input.emptyKey)
  return ticket
end

local function standing(tag, ticket) return { tag, int(math.max(0, math.ceil(ticket.slot - now))) } end

local perform = {}

function perform.Take(operation)
  local known = find(operation.id)
  if known then touch(known) end
  if known and known.state == 'lapsed' then remove(known) end
  local ticket = tickets.get(operation.id) or enter(operation)
  ticket.lease = operation.lease
  serveChanged()
  if ticket.state == 'waiting' then return { 'Waiting', keys.get(ticket.line).name } end
  woken[ticket] = nil
  local isLate = firstNeed(ticket, function(need) return need.tolerance and now > ticket.slot + need.tolerance end)
  if isLate then
    strip(ticket, ticket.needs, true)
    book(ticket)
  end
  if isLate or ticket.slot <= now + ${lead} then
    withdrawOffer(ticket)
    ticket.state, ticket.isTold = 'held', false
  end
  extend(ticket)
  return standing(ticket.state == 'held' and 'Held' or 'Booked', ticket)
end

function perform.Renew(operation)
  local ticket = find(operation.id)
  if not ticket or ticket.state ~= 'held' or ticket.lease.token ~= operation.lease.token then return end
  touch(ticket)
  ticket.lease = operation.lease
  extend(ticket)
  return standing('Held', ticket)
end

function perform.Release(operation)
  local ticket = find(operation.id)
  if not ticket then return end
  touch(ticket)
  local isHeld, given, kept = ticket.state == 'held', {}, {}
  for _, need in ipairs(ticket.needs) do
    table.insert((not isHeld or need.key == (operation.key or need.key)) and given or kept, need)
  end
  if ticket.state == 'waiting' then
    leaveLine(change({ key = ticket.line, name = '""' }), ticket.scope .. placeOf(ticket))
  elseif ticket.state ~= 'lapsed' then
    strip(ticket, given, not isHeld or operation.isUnused)
  end
  if isHeld and not operation.isUnused and operation.tokens then
    for _, need in ipairs(given) do
      if need.tokens then Rates.spend(change(need).rate, need, ticket.slot, operation.tokens - need.tokens.amount) end
    end
  end
  ticket.needs = kept
  if #kept == 0 then remove(ticket) end
end

function perform.HoldBack(operation)
  local key, offered = change(operation), {}
  if not Rates.holdBack(key.rate, operation.millis) then return end
  for _, id in ipairs(call('ZRANGE', offersKey(key), 0, -1)) do offered[#offered + 1] = tickets.get(id) end
  table.sort(offered, function(a, b) return a.slot > b.slot or (a.slot == b.slot and a.serial > b.serial) end)
  for _, ticket in ipairs(offered) do
    touch(ticket)
    strip(ticket, ticket.needs, true)
    lineUp(ticket, operation)
  end
end

function perform.Told(operation)
  local ticket = find(operation.id)
  if not ticket or ticket.offeredAt ~= operation.at then return end
  touch(ticket)
  if ticket.state == 'lapsed' then return remove(ticket) end
  if ticket.state ~= 'offered' then return end
  ticket.isTold, ticket.expiresAt = true, math.min(ticket.expiresAt, math.max(now, math.ceil(ticket.slot)) + operation.ttl)
  if ticket.expiresAt <= now then lapse(ticket) end
end
`

/** Follows core's `PermitRules`, which explains the rules, name for name. Permits stay alive on a full server, as leases do. */
export const exchange = Script.make(
  "writesEvenWhenFull",
  sorting,
  rates,
  tickets,
  offering,
  operations,
  `
sweep()
local standings, offers = {}, {}
for at, operation in ipairs(input.operations) do
  standings[at] = perform[operation.tag](operation) or { 'None' }
  serveChanged()
end
flush()
if mayWrite then markSchema() end

for ticket in pairs(woken) do table.insert(offers, ticket) end
table.sort(offers, function(a, b) return woken[a] < woken[b] end)
for at, ticket in ipairs(offers) do offers[at] = { ticket.run, ticket.id, int(ticket.offeredAt) } end
return ok({ standings, offers })
`
)
