/**
 * A run's inbox is a hash of each request's number and data, by its id. A sorted set beside it has the ids in order.
 * Version 1 keeps only the hash, so the set counts only while it matches that.
 */
export const requests = `
local function split(value)
  local space = string.find(value, ' ', 1, true)
  return tonumber(string.sub(value, 1, space - 1)), string.sub(value, space + 1)
end

local function isOrdered(run)
  local size = call('HLEN', keyOf(run.id, 'inbox'))
  return #call('ZRANGE', keyOf(run.id, 'order'), int(math.max(size - 1, 0)), int(size)) == math.min(size, 1)
end

local function allRequests(run)
  local fields, all = call('HGETALL', keyOf(run.id, 'inbox')), {}
  for i = 1, #fields, 2 do table.insert(all, { fields[i], split(fields[i + 1]) }) end
  table.sort(all, function(a, b) return a[2] < b[2] end)
  return all
end

local function addRequest(run, id, data)
  local inbox, order = keyOf(run.id, 'inbox'), keyOf(run.id, 'order')
  if not isOrdered(run) then
    call('UNLINK', order)
    for _, request in ipairs(allRequests(run)) do call('ZADD', order, int(request[2]), request[1]) end
  end
  run.sent = run.sent + 1
  if run.sizes.inbox == 0 then run.requestedAt = now end
  if call('HSETNX', inbox, id, int(run.sent) .. ' ' .. data) == 1 then call('ZADD', order, int(run.sent), id) end
  run.sizes.inbox = call('HLEN', inbox)
end

-- As JavaScript counts it, in UTF-16 units.
local function lengthOf(text)
  local _, continuing = string.gsub(text, '[\\128-\\191]', '')
  local _, doubled = string.gsub(text, '[\\240-\\247]', '')
  return #text - continuing + doubled
end

-- Gives the ids and data of the oldest requests, up to the one that overfills the room.
local function oldestRequests(run, room)
  local all, page = (not room or not isOrdered(run)) and allRequests(run), {}
  while true do
    local request = all and all[#page + 1]
    local id = not all and call('ZRANGE', keyOf(run.id, 'order'), int(#page), int(#page))[1]
    if id then
      local value = call('HGET', keyOf(run.id, 'inbox'), id)
      if not value then all = allRequests(run) end
      request = value and { id, split(value) } or all[#page + 1]
    end
    if not request then return page end
    table.insert(page, { request[1], request[3] })
    room = room and room - lengthOf(request[3])
    if room and room < 0 then return page end
  end
end
`
