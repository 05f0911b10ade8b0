/**
 * Keeps the indexes in step with a head. A run is in one sorted set for each combination of list filters that it
 * matches, in one for each of its labels, and either in its signature's queue or among the settled. The head records where it was last filed.
 */
export const indexes = `
local function listKey(isSchedule, scope, definition, status, mark)
  return base .. (isSchedule and 'schedules:' or 'list:') .. table.concat({ scope, definition, status, mark }, ':')
end

local function labelKey(label) return base .. 'label:' .. label end

local function dueKey(signature) return base .. 'due:' .. signature end

local function finishedKey(scope) return base .. 'finished:' .. scope end

local function eachList(run, command, ...)
  for _, scope in ipairs({ 'any', run.scope }) do
    for _, definition in ipairs({ 'any', run.definition }) do
      for _, status in ipairs({ 'any', run.filed.status }) do
        call(command, listKey(run.isSchedule, scope, definition, status, 'any'), ...)
        if run.filed.attention then call(command, listKey(run.isSchedule, scope, definition, status, 'attention'), ...) end
        if run.filed.archived then call(command, listKey(run.isSchedule, scope, definition, status, 'archived'), ...) end
      end
    end
  end
end

local function eachLabel(run, command, ...)
  for _, label in ipairs(run.labels or {}) do call(command, labelKey(label), ...) end
end

local function unlist(run)
  if run.filed.status then eachList(run, 'ZREM', run.position .. run.id) end
end

local function relist(run)
  local filed = run.filed
  if filed.status == run.status and filed.attention == run.attention and filed.archived == run.archived then return end
  unlist(run)
  filed.status, filed.attention, filed.archived = run.status, run.attention, run.archived
  eachList(run, 'ZADD', 0, run.position .. run.id)
end

local function readyAt(run) return run.sizes.inbox > 0 and 0 or run.wakeAt or math.huge end

local function dueAt(run) return math.max(readyAt(run), run.expiresAt, run.claimableAt) end

local function enqueue(run)
  local due = dueAt(run)
  if run.filed.due == due then return end
  call('ZADD', dueKey(run.signature), due == math.huge and '+inf' or int(due), run.id)
  run.filed.due = due
end

local function dequeue(signature, id)
  call('ZREM', dueKey(signature), id)
  if call('EXISTS', dueKey(signature)) == 0 then call('HDEL', base .. 'signatures', signature) end
end

local function retire(run)
  dequeue(run.signature, run.id)
  for _, scope in ipairs({ 'any', run.scope }) do call('ZADD', finishedKey(scope), int(run.updatedAt), run.id) end
end
`
