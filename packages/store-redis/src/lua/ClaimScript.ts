import { writer } from "./RunScripts.ts"

/** Answers with no list if more runs have become due than one script may line up, and is then to be sent again. The last takes what is lined up. */
export const claim = writer(`
-- Files a run afresh, wherever it was found.
local function refile(signature, id, run)
  if not run and isRegistered(id) then
    -- Its head may yet be restored, and meanwhile it must not block the others.
    call('ZADD', dueKey(signature), int(now + 60000), id)
  elseif not run or run.signature ~= signature or isSettled(run) then
    dequeue(signature, id)
  else
    run.filed.due = nil
    save(run)
  end
end

local unadmitted = call('ZRANGE', base .. 'admitting', 0, 0)[1]
if unadmitted then
  call('ZREM', base .. 'admitting', unadmitted)
  admit(unadmitted)
  return ok()
end

local room = runsAtOnce
for _, signature in ipairs(input.signatures) do
  for _, id in ipairs(call('ZRANGE', dueKey(signature), 0, int(now), 'BYSCORE', 'LIMIT', 0, int(room))) do
    refile(signature, id, load(id))
    room = room - 1
  end
  if room == 0 then break end
end
if room == 0 and not input.isLast then return ok() end
room = math.max(room, 1)

local function linesOf(...)
  local found = {}
  for _, signature in ipairs(input.signatures) do
    for _, areSuspects in ipairs({ ... }) do
      local key = lineKey(signature, areSuspects)
      local first = firstFrom(key, '-')
      if first then table.insert(found, { key = key, signature = signature, areSuspects = areSuspects, first = first }) end
    end
  end
  return found
end

local function firstPast(lines, scope)
  local best, bestLine
  for _, line in ipairs(lines) do
    local place = line.first
    if place and scope and not precedes(scope .. '~', place) then place = firstFrom(line.key, past(scope)) end
    if place and (not best or precedes(place, best)) then best, bestLine = place, line end
  end
  return best, bestLine
end

local claimed = {}

-- Gives false if the place was out of date.
local function take(line, place)
  local id = string.sub(place, -43)
  local run = load(id)
  local isCurrent = run and run.filed.place == place and run.filed.due == -1 and run.signature == line.signature
    and (run.filed.isSuspect or false) == line.areSuspects and not isSettled(run)
  if isCurrent then
    grant(run, input.lease)
    run.claims = run.claims + 1
    run.claimableAt = now + math.max(1, input.delays[math.min(run.claims, #input.delays)])
    save(run)
    table.insert(claimed, describe(run))
  else
    dropPlace(line.signature, line.key, place)
    refile(line.signature, id, run)
    room = room - 1
  end
  if place == line.first then line.first = firstFrom(line.key, '-') end
  return isCurrent
end

-- Goes round the scopes until the limit is reached, or all that are left are full.
local function inTurns(lines, limit)
  local after, full = input.after, {}
  while #claimed < limit and room > 0 do
    local place, line = firstPast(lines, after)
    if not place then place, line = firstPast(lines, nil) end
    if not place then return end
    local scope = string.sub(place, 1, 43)
    local count = input.placed[scope] or 0
    if count >= input.perScope then
      if full[scope] then return end
      after, full[scope] = scope, true
    elseif take(line, place) then
      after, full, input.placed[scope] = scope, {}, count + 1
    end
  end
end

if input.perScope <= 0 then return ok({}) end
if input.suspects == 'alone' then inTurns(linesOf(true), math.min(input.limit, 1)) end
if #claimed == 0 then inTurns(input.suspects and linesOf(false) or linesOf(false, true), input.limit) end
return ok((#claimed > 0 or room > 0) and claimed or nil)
`)
