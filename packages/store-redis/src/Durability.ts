import type { StoreError } from "@effect-swarm/core"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Script from "./Script.ts"
import type { Server } from "./Server.ts"

/** A script runs on the node that holds the prefix, and INFO is often allowed where CONFIG is not. */
const inspect = Script.make(
  "reads",
  `
local info = redis.pcall('INFO', 'memory', 'persistence', 'replication')
return ok(type(info) == 'string' and info or '')
`
)

const names = ["maxmemory-policy", "appendonly", "appendfsync", "no-appendfsync-on-rewrite"] as const

type Settings = Partial<Record<(typeof names)[number], string>>

const configOf = (server: Server): Effect.Effect<Settings, StoreError> =>
  server.command("config", ["get", ...names]).pipe(
    // The reply is an array or an object, by client and protocol.
    Effect.map((reply) => (Array.isArray(reply) ? Object.fromEntries(Arr.chunksOf(reply, 2)) : Object(reply))),
    Effect.catchIf(
      ({ transient }) => !transient,
      () => Effect.succeed({})
    )
  )

/** Each setting by which the server says that it can lose a commit, with the remedy. One that it hides is not among them. */
export const risksOf = Effect.fnUntraced(function* (server: Server) {
  const info = yield* server.run(inspect, { reply: Schema.String })
  // It refuses writes itself, with the better reason.
  if (/^slave_read_only:1/m.test(info)) return []
  const config = yield* configOf(server)
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? config["maxmemory-policy"]
  const { appendfsync = "always" } = config
  return [
    /^role:slave/m.test(info) && "It is a replica, whose own writes go at its next sync: connect to the primary.",
    policy?.startsWith("allkeys-") &&
      `maxmemory-policy is ${policy}, so a full server evicts parts of runs: set it to noeviction.`,
    (/^aof_enabled:0/m.test(info) || config.appendonly === "no") &&
      "appendonly is off, so a crash loses everything since the last snapshot: set it to yes.",
    appendfsync !== "always" &&
      `appendfsync is ${appendfsync}, so a crash of the machine loses the latest commits: set it to always.`,
    config["no-appendfsync-on-rewrite"] === "yes" &&
      "no-appendfsync-on-rewrite is on, so nothing is synced while the server saves: set it to no."
  ].filter((risk) => typeof risk === "string")
})
