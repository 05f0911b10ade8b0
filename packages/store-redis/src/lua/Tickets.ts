/**
 * Keeps tickets and keys, each a MessagePack value in a hash. One exchange reads each once, and writes those that changed
 * at its end. A ticket is in the line of one key, or among the holders of each, and in `permit-uses`, which is counted.
 */
export const tickets = `
local expiries, looks, uses = base .. 'ticket-expiries', base .. 'permit-looks', base .. 'permit-uses'

local function lineKey(key) return base .. 'permit-line:' .. key.id end

local function offersKey(key) return base .. 'permit-offers:' .. key.id end

local function score(time) return string.format('%.17g', time) end

local function placeOf(ticket) return hex(ticket.serial) .. ticket.id end

-- A script can't roll back, so a missing right must stop it before its first write.
local mayWrite = false
local function write(...)
  if not mayWrite then
    for _, command in ipairs({ 'ZADD', 'ZREM', 'HSET', 'HDEL' }) do demand(command, uses, '0', '0') end
    mayWrite = true
  end
  call(...)
end

local function records(hash)
  local known, isChanged, changes, self = {}, {}, {}, {}
  function self.get(id)
    if known[id] == nil then
      local packed = call('HGET', hash, id)
      known[id] = packed and cmsgpack.unpack(packed)
    end
    return known[id] or nil
  end
  function self.set(id, record)
    if not isChanged[id] then isChanged[id], changes[#changes + 1] = true, id end
    known[id] = record or false
  end
  function self.flush()
    for _, id in ipairs(changes) do
      if known[id] then write('HSET', hash, id, cmsgpack.pack(known[id])) else write('HDEL', hash, id) end
    end
  end
  return self
end

local tickets, keys = records(base .. 'tickets'), records(base .. 'permit-keys')

-- No ticket's id has a dot.
local function nextSerial()
  local serial = (tickets.get('.serial') or 0) + 1
  tickets.set('.serial', serial)
  return serial
end

-- The tickets whose entries in the expiries and the uses are to be replaced, with those that they had.
local refiled, wasFiled = {}, {}

local function usesOf(ticket)
  local entries = {}
  if ticket.state == 'waiting' then
    entries[ticket.scope .. ticket.line .. 'w' .. hex(0) .. ticket.id] = true
  elseif ticket.state == 'offered' or ticket.state == 'held' then
    local ending = 'h' .. hex(math.ceil(ticket.expiresAt)) .. ticket.id
    for _, need in ipairs(ticket.needs) do entries[ticket.scope .. need.key .. ending] = true end
  end
  return entries
end

-- To be called before a ticket is changed.
local function touch(ticket)
  if wasFiled[ticket] then return end
  wasFiled[ticket], refiled[#refiled + 1] = { expiresAt = ticket.expiresAt, uses = usesOf(ticket) }, ticket
  tickets.set(ticket.id, ticket)
end

local function flush()
  local entries, hasRemoved = {}, false
  for _, ticket in ipairs(refiled) do
    local was = wasFiled[ticket]
    for entry in pairs(was.uses) do entries[entry] = (entries[entry] or 0) - 1 end
    for entry in pairs(usesOf(ticket)) do entries[entry] = (entries[entry] or 0) + 1 end
    if ticket.expiresAt ~= was.expiresAt then
      if ticket.expiresAt then write('ZADD', expiries, score(ticket.expiresAt), placeOf(ticket))
      else write('ZREM', expiries, placeOf(ticket)) end
    end
    hasRemoved = hasRemoved or not ticket.state
  end
  for entry, change in pairs(entries) do
    if change > 0 then write('ZADD', uses, 0, entry) elseif change < 0 then write('ZREM', uses, entry) end
  end
  keys.flush()
  tickets.flush()
  if hasRemoved and call('HLEN', base .. 'tickets') == 1 then write('HDEL', base .. 'tickets', '.serial') end
end
`
