import { SwarmStore } from "@effect-swarm/core"

/**
 * Keeps unsettled runs where claims find them. Each is in its signature's `due` set, by the time at which it is due. Once
 * that has come its score is -1, and it has a place in a line, in the order of claims, and in the backlog, which is counted.
 * Version 1 knows only the `due` set, and any write of its own puts a time there again, so a place is checked when used.
 */
export const lines = `
local function dueKey(signature) return base .. 'due:' .. signature end

local function lineKey(signature, isSuspect) return base .. (isSuspect and 'suspects:' or 'line:') .. signature end

local function backlogKey(signature) return base .. 'backlog:' .. signature end

local function wakeAt(run) return not run.awaitsTurn and run.wakeAt or math.huge end

local function readyAt(run) return run.sizes.inbox > 0 and 0 or wakeAt(run) end

local function dueAt(run) return math.max(readyAt(run), run.expiresAt, run.claimableAt) end

local function dueSince(run)
  local requestedAt = run.sizes.inbox > 0 and (run.requestedAt or run.updatedAt) or math.huge
  return math.max(math.min(requestedAt, math.max(wakeAt(run), run.admittedAt or 0)), run.expiresAt, run.claimableAt)
end

local function isSuspect(run) return run.claims >= ${SwarmStore.suspectClaims} end

-- It ends with all that the backlog needs, so that a run can leave both without its head.
local function placeOf(run)
  local priority = string.format('%08x', 2 ^ 31 - 1 - (run.priority or 0))
  local order = hex(run.sizes.inbox > 0 and 0 or math.max(run.wakeAt, 0) + 1)
  local creation = run.serial and '1' .. hex(run.serial) or '0' .. string.sub(run.position, 1, 14)
  return run.scope .. priority .. order .. creation .. run.definition .. hex(dueSince(run)) .. run.id
end

local function backlogEntry(place) return string.sub(place, 1, 43) .. string.sub(place, -100) end

local function dropPlace(signature, line, place)
  call('ZREM', line, place)
  call('ZREM', backlogKey(signature), backlogEntry(place))
end

local function leaveLine(run)
  local filed = run.filed
  if filed.place then dropPlace(run.signature, lineKey(run.signature, filed.isSuspect), filed.place) end
  filed.place, filed.isSuspect = nil, nil
end

local function enqueue(run)
  local due, filed = dueAt(run), run.filed
  if due <= now then
    local place, suspect = placeOf(run), isSuspect(run) or nil
    if filed.due == -1 and filed.place == place and filed.isSuspect == suspect then return end
    leaveLine(run)
    call('ZADD', lineKey(run.signature, suspect), 0, place)
    if not run.isSchedule then call('ZADD', backlogKey(run.signature), 0, backlogEntry(place)) end
    due, filed.place, filed.isSuspect = -1, place, suspect
  elseif filed.due == due and not filed.place then
    return
  else
    leaveLine(run)
  end
  call('ZADD', dueKey(run.signature), due == math.huge and '+inf' or int(due), run.id)
  filed.due = due
end

local function dequeue(signature, id)
  call('ZREM', dueKey(signature), id)
  if call('EXISTS', dueKey(signature)) == 1 then return end
  call('HDEL', base .. 'signatures', signature)
  call('UNLINK', lineKey(signature, false), lineKey(signature, true), backlogKey(signature))
end
`
