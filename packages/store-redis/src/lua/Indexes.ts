/**
 * Keeps the indexes in step with a head. A run is in one sorted set for each combination of list filters that it
 * matches, in one for each of its labels, and either where claims find it or among the settled.
 * The head records where it was last filed.
 */
export const indexes = `
local function listKey(isSchedule, scope, definition, status, mark)
  return base .. (isSchedule and 'schedules:' or 'list:') .. table.concat({ scope, definition, status, mark }, ':')
end

local function labelKey(label) return base .. 'label:' .. label end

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

-- The runs with attention and no approvals. Version 1 leaves these lists alone, so their status is recorded apart.
local function eachOtherList(run, command, ...)
  for _, scope in ipairs({ 'any', run.scope }) do
    for _, definition in ipairs({ 'any', run.definition }) do
      for _, status in ipairs({ 'any', run.filed.other }) do
        call(command, listKey(run.isSchedule, scope, definition, status, 'other'), ...)
      end
    end
  end
end

local function listAsOther(run, status)
  if run.filed.other == status then return end
  if run.filed.other then eachOtherList(run, 'ZREM', run.position .. run.id) end
  run.filed.other = status
  if status then eachOtherList(run, 'ZADD', 0, run.position .. run.id) end
end

local function eachLabel(run, command, ...)
  for _, label in ipairs(run.labels or {}) do call(command, labelKey(label), ...) end
end

local function unlist(run)
  if run.filed.status then eachList(run, 'ZREM', run.position .. run.id) end
end

local function relist(run)
  local filed = run.filed
  listAsOther(run, hasAttention(run) and not hasApprovals(run) and run.status or nil)
  if filed.status == run.status and filed.attention == run.attention and filed.archived == run.archived then return end
  unlist(run)
  filed.status, filed.attention, filed.archived = run.status, run.attention, run.archived
  eachList(run, 'ZADD', 0, run.position .. run.id)
end

local function retire(run)
  leaveLine(run)
  dequeue(run.signature, run.id)
  for _, scope in ipairs({ 'any', run.scope }) do call('ZADD', finishedKey(scope), int(run.updatedAt), run.id) end
end
`
