/**
 * A queue is two sorted sets of run ids: the admitted, and those that wait, in order. Each run also has an entry, by scope
 * and queue, in a set that is counted and in a hash, by which it can leave without its head.
 */
export const queues = `
local function queueKey(queue, part) return base .. 'queue:' .. queue .. ':' .. part end

local function enterQueue(run, part, score)
  local entry = run.scope .. run.queue .. string.sub(part, 1, 1) .. run.id
  call('ZADD', queueKey(run.queue, part), int(score), run.id)
  call('ZADD', base .. 'queued', 0, entry)
  call('HSET', base .. 'queue-entries', run.id, entry)
end

local function joinQueue(run)
  local last = call('ZRANGE', queueKey(run.queue, 'waiting'), -1, -1, 'WITHSCORES')[2]
  enterQueue(run, 'waiting', (tonumber(last) or 0) + 1)
  run.awaitsTurn = true
end

-- Gives the queue that the run was in, if any.
local function leaveQueue(id)
  local entry = call('HGET', base .. 'queue-entries', id)
  if not entry then return end
  local queue = string.sub(entry, 44, 86)
  call('ZREM', queueKey(queue, string.sub(entry, 87, 87) == 'a' and 'admitted' or 'waiting'), id)
  call('ZREM', base .. 'queued', entry)
  call('HDEL', base .. 'queue-entries', id)
  return queue
end

-- What is too much for one script is left to the next claim.
local function admit(queue)
  if not queue then return end
  local waiting, passed, count = queueKey(queue, 'waiting'), 0, 0
  while count < runsAtOnce do
    local id = call('ZRANGE', waiting, int(passed), int(passed))[1]
    if not id then return end
    local run = load(id)
    if not run and isRegistered(id) then
      passed = passed + 1
    elseif not run or run.queue ~= queue or not run.awaitsTurn then
      call('ZREM', waiting, id)
      if not run then leaveQueue(id) end
    elseif call('ZCARD', queueKey(queue, 'admitted')) >= run.concurrency then
      return
    else
      leaveQueue(id)
      enterQueue(run, 'admitted', 0)
      run.awaitsTurn, run.admittedAt, count = nil, now, count + 1
      save(run)
      announceIfDue(run)
    end
  end
  call('ZADD', base .. 'admitting', 0, queue)
end
`
