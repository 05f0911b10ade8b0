import * as Script from "../Script.ts"

const keys = `local times, codes = base .. 'worker-times', base .. 'workers'`

export const announce = Script.make(
  "writesEvenWhenFull",
  keys,
  `
call('ZADD', times, int(now + input.ttl), input.id)
call('HSET', codes, input.id, ARGV[2])
for _, id in ipairs(call('ZRANGE', times, '-inf', int(now), 'BYSCORE')) do
  call('HDEL', codes, id)
  call('ZREM', times, id)
end
return ok()
`
)

export const workers = Script.make(
  "reads",
  keys,
  `
local seen, distinct = {}, {}
for _, id in ipairs(call('ZRANGE', times, '(' .. int(now), '+inf', 'BYSCORE')) do
  local code = call('HGET', codes, id)
  if code and not seen[code] then seen[code], distinct[#distinct + 1] = true, code end
end
return ok(distinct)
`
)
