import type { FormatTooNew, StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Script from "./Script.ts"
import type { Server } from "./Server.ts"

/** A script runs on the node that holds the prefix, and INFO is often allowed where CONFIG is not. */
const inspect = Script.make(
  "writesEvenWhenFull",
  `
markSchema()
local info = redis.pcall('INFO', 'memory', 'persistence')
return ok(type(info) == 'string' and info or '')
`
)

const risks = (info: string, fsync: string | undefined) => {
  const policy = /^maxmemory_policy:(allkeys-\w+)/m.exec(info)?.[1]
  return [
    policy && `maxmemory-policy is ${policy}, so a full server evicts parts of runs: set it to noeviction.`,
    /^aof_enabled:0/m.test(info)
      ? "appendonly is off, so a crash loses everything since the last snapshot: set it to yes, with appendfsync always."
      : fsync && `appendfsync is ${fsync}, so a power cut loses the latest commits: set it to always.`
  ].filter((risk) => risk !== undefined)
}

/** Checks the schema's version, and warns of settings that can lose runs. */
export const prepare = (server: Server): Effect.Effect<void, FormatTooNew | StoreError> =>
  Effect.gen(function* () {
    const info = yield* server.run(inspect, { reply: Schema.String, refusals: { FormatTooNew: server.tooNew } })
    // The reply is an array or an object, by client and protocol.
    const fsync = yield* server.command("config", ["get", "appendfsync"]).pipe(
      Effect.map((reply) => Object.values(Object(reply)).find((value) => value === "everysec" || value === "no")),
      Effect.orElseSucceed(() => undefined)
    )
    const found = risks(info, fsync)
    if (found.length > 0) yield* Effect.logWarning(`This Redis server can lose runs. ${found.join(" ")}`)
  })
