/** Most indexes are sorted sets of fixed-width texts with equal scores. A digest has 43 characters, all before `~`. */
export const sorting = `
local function hex(number) return string.format('%014x', math.max(0, math.min(number, 2 ^ 53))) end

-- Lua's own comparison follows the server's locale, and a sorted set's doesn't.
local function precedes(a, b)
  for at = 1, #a do
    local x, y = string.byte(a, at), string.byte(b, at) or -1
    if x ~= y then return x < y end
  end
  return #a < #b
end

local function firstFrom(key, bound) return call('ZRANGE', key, bound, '+', 'BYLEX', 'LIMIT', 0, 1)[1] end

local function past(scope) return scope and '(' .. scope .. '~' or '-' end
`
