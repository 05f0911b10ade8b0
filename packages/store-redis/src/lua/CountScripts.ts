import * as Script from "../Script.ts"
import { heads } from "./Heads.ts"
import { lines } from "./Lines.ts"
import { sorting } from "./Sorting.ts"

/**
 * Walks an index whose members start with two digests, a scope's and another, at a cost that follows the number of such
 * pairs. It answers with a page of rows, and a cursor unless that was the last. The scope "" stands for all.
 */
const groups = `
local rows, cursor = {}, input.cursor and cjson.decode(input.cursor) or { at = 1 }

local function count(key, from, within) return call('ZLEXCOUNT', key, '[' .. from, '(' .. within .. '~') end

-- Gives whether it reached the end.
local function eachGroup(key, visit)
  for _ = 1, 200 do
    local scope = input.scopes[cursor.at]
    if not scope then return true end
    local first = firstFrom(key, cursor.group and past(cursor.group) or '[' .. scope)
    if first and string.sub(first, 1, #scope) == scope then
      cursor.group = string.sub(first, 1, 86)
      rows[#rows + 1] = visit(cursor.group, first) or nil
    else
      cursor.at, cursor.group = cursor.at + 1, nil
    end
  end
end

local function page(isLast) return ok({ rows, not isLast and cjson.encode(cursor) or nil }) end
`

/** A group's names are in the head of any of its runs. */
const named = `
local function originIn(key, group)
  for _, limit in ipairs({ 1, 20 }) do
    for _, member in ipairs(call('ZRANGE', key, '[' .. group, '(' .. group .. '~', 'BYLEX', 'LIMIT', 0, limit)) do
      local run = load(string.sub(member, -43))
      if run then return run.origin end
    end
  end
end
`

/** One signature's backlog, and then the runs that have become due since the last claim. A group may have several rows. */
export const dueRuns = Script.make(
  "reads",
  sorting,
  heads,
  lines,
  groups,
  named,
  `
local backlog, due = backlogKey(input.signature), dueKey(input.signature)

local isCounted = eachGroup(backlog, function(group, first)
  local origin, since = originIn(backlog, group), tonumber(string.sub(first, 87, 100), 16)
  return origin and { origin, int(count(backlog, group, group)), int(math.max(0, now - since)) }
end)
if not isCounted then return page(false) end

-- A page goes on from its run if that is still where it was, and otherwise from its time.
local rank = cursor.id and call('ZRANK', due, cursor.id)
if not rank or call('ZRANGE', due, int(rank), int(rank), 'WITHSCORES')[2] ~= cursor.score then
  local first = call('ZRANGE', due, cursor.score or 0, int(now), 'BYSCORE', 'LIMIT', 0, 1)[1]
  if not first then return page(true) end
  rank = call('ZRANK', due, first)
end

local wanted, found = {}, {}
for _, scope in ipairs(input.scopes) do wanted[scope] = true end
local entries, isLast = call('ZRANGE', due, int(rank), int(rank + runsAtOnce), 'WITHSCORES'), true
for at = 1, #entries, 2 do
  if tonumber(entries[at + 1]) > now then break end
  if at > 2 * runsAtOnce then
    cursor.id, cursor.score, isLast = entries[at], entries[at + 1], false
    break
  end
  local run = load(entries[at])
  local isDue = run and run.signature == input.signature and not isSettled(run) and dueAt(run) <= now
  if isDue and not run.isSchedule and not run.filed.place and (wanted[''] or wanted[run.scope]) then
    local row = found[run.scope .. run.definition] or { run.origin, 0, 0 }
    found[run.scope .. run.definition] = { row[1], row[2] + 1, math.max(row[3], now - dueSince(run)) }
  end
end
for _, row in pairs(found) do table.insert(rows, { row[1], int(row[2]), int(row[3]) }) end
return page(isLast)
`
)

export const queues = Script.make(
  "reads",
  sorting,
  heads,
  groups,
  named,
  `
local key = base .. 'queued'
return page(eachGroup(key, function(group)
  local origin, admitted, waiting = originIn(key, group), group .. 'a', group .. 'w'
  return origin and { origin, int(count(key, admitted, admitted)), int(count(key, waiting, waiting)) }
end))
`
)

export const permitKeys = Script.make(
  "reads",
  sorting,
  groups,
  `
local uses = base .. 'permit-uses'
return page(eachGroup(uses, function(group, first)
  local holders, waiters = count(uses, group .. 'h' .. hex(now + 1), group .. 'h'), count(uses, group .. 'w', group .. 'w')
  local key = call('HGET', base .. 'permit-keys', string.sub(group, 44))
  local ticket = call('HGET', base .. 'tickets', string.sub(first, 102))
  if holders + waiters == 0 or not key or not ticket then return end
  key = cmsgpack.unpack(key)
  local heldBackFor = math.max(0, math.ceil(key.rate.heldUntil - now))
  return { key.name, cmsgpack.unpack(ticket).run, int(holders), int(waiters), int(heldBackFor) }
end))
`
)
