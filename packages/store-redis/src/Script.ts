import { hash } from "node:crypto"

/** The layout of the keys. Every script checks it, so a release never writes to a prefix that a newer one took over. */
export const schemaVersion = 1

export interface Script {
  readonly source: string
  readonly sha: string
  readonly writes: boolean
}

/** With `#!lua`, a server that is full or read-only refuses a script before it starts, not halfway through. */
const shebangs = {
  reads: "#!lua flags=no-writes",
  writes: "#!lua",
  writesEvenWhenFull: "#!lua flags=allow-oom"
}

/**
 * A script gets the schema's key, which routes it in a cluster, and its input as JSON. It answers with a tag and a
 * value. Numbers leave through `int`, since Lua would round them to 14 digits. Commands go through `call`, since
 * Redis 7.0 doesn't say which one it denied.
 */
const prelude = `
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if redis.acl_check_cmd(command, ...) then error(reply) end
  local key = ...
  error(redis.error_reply('NOPERM The user may not run ' .. command .. (key and ' on ' .. key or '')))
end

local version = call('GET', KEYS[1])
if version and version ~= '${schemaVersion}' then return { 'FormatTooNew', version } end

local base = string.gsub(KEYS[1], 'schema$', '')
local input = cjson.decode(ARGV[1])
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function int(number) return string.format('%d', number) end
local function ok(value) return { 'Ok', value or '' } end
local function refuse(tag, detail) return { tag, detail or '' } end
local function markSchema()
  if not version then call('SET', KEYS[1], '${schemaVersion}') end
end
`

export const make = (access: keyof typeof shebangs, ...parts: ReadonlyArray<string>): Script => {
  const source = [shebangs[access], prelude, ...parts].join("\n")
  return { source, sha: hash("sha1", source), writes: access !== "reads" }
}

/** Stands for any string, or strings, in a key. */
export const digest = (value: string | ReadonlyArray<string>): string =>
  hash("sha256", JSON.stringify(value), "base64url")
