import { type FormatTooNew, StoreError } from "@effect-swarm/core"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Connection } from "./Connection.ts"
import { risksOf } from "./Durability.ts"
import { isStoreError } from "./Faults.ts"
import * as Script from "./Script.ts"
import { make, type Server } from "./Server.ts"

interface Settings {
  readonly prefix: string
  readonly timeout: number
  readonly create: boolean
  readonly durable: boolean
}

const exists = Script.make("reads", `return ok(tostring(oldestWriter ~= false))`)

const replica = Script.make(
  "reads",
  `
local info = redis.pcall('INFO', 'replication')
return ok(tostring(type(info) == 'string' and string.find(info, 'role:slave') ~= nil))
`
)

const outdated = `(tonumber(call('GET', base .. 'version')) or 1) < ${Script.schemaVersion}`

const isOutdated = Script.make("reads", `return ok(tostring(${outdated}))`)

const migrate = Script.make(
  "writesEvenWhenFull",
  `
markSchema()
if ${outdated} then call('SET', base .. 'version', '${Script.schemaVersion}') end
return ok()
`
)

const refuse = (message: string) => new StoreError({ message, transient: false })

/** Refuses writes for as long as the server says that it can lose them. */
const guarded = (server: Server, found: ReadonlyArray<string>): Server => {
  let isTrusted = found.length === 0
  const check = Effect.flatMap(risksOf(server), (risks) => {
    isTrusted = risks.length === 0
    if (isTrusted) return Effect.void
    const text = "To accept that, give the layer `durable: false`, or add ?durable=false to the URL."
    const message = `The store won't write to ${server.label}, because the server can lose runs. ${risks.join(" ")} ${text}`
    return new StoreError({ message, remedies: [{ kind: "accept-loss", text }], transient: false })
  })
  // After an outage, the address may lead to a server with other settings.
  const distrust = (cause: Cause.Cause<unknown>) =>
    Effect.sync(() => (isTrusted &&= !Cause.isInterrupted(cause) && !isStoreError(Cause.squash(cause))))
  return {
    ...server,
    run: (script, call) =>
      Effect.suspend(() => {
        const run = Effect.onError(server.run(script, call), distrust)
        return script.writes && !isTrusted ? Effect.zipRight(check, run) : run
      })
  }
}

/** Earlier releases left out a node-redis client's `keyPrefix`, so its runs may be under the bare prefix. */
const refuseBareStore = (server: Server, bare: Server) =>
  bare.run(exists, { reply: Schema.BooleanFromString }).pipe(
    // Keys that this user may not read are not its own.
    Effect.catchIf(
      ({ transient }) => !transient,
      () => Effect.succeed(false)
    ),
    Effect.filterOrFail(
      (found) => !found,
      () =>
        refuse(
          `The client has a keyPrefix with no store under it, and there is one at ${bare.key}, where earlier releases ` +
            "kept such a client's runs. To go on with those runs, give the store a client without keyPrefix. " +
            `To start with none, send Redis this once: SET ${server.key} ${Script.oldestWriter}`
        )
    )
  )

/** Checks the schema's version and the server's settings, migrates, and gives the server to use from then on. */
export const prepare = Effect.fnUntraced(function* (
  connection: Connection,
  { create, durable, prefix, timeout }: Settings
): Effect.fn.Return<Server, FormatTooNew | StoreError> {
  const probe = make(connection, prefix, timeout)
  const asking = { reply: Schema.BooleanFromString, refusals: { FormatTooNew: probe.tooNew } }
  const [found, isReplica] = [yield* probe.run(exists, asking), yield* probe.run(replica, asking)]
  const server = make(connection, prefix, timeout, isReplica)
  if (!found && connection.keyPrefix)
    yield* refuseBareStore(server, make({ ...connection, keyPrefix: undefined }, prefix, timeout))
  if (!found && !create) return yield* refuse(`There is no store in ${server.label}. Check the URL and the prefix.`)
  const risks = durable ? yield* risksOf(server) : []
  if (risks.length === 0 && (!found || (create && !isReplica && (yield* server.run(isOutdated, asking))))) {
    const migration = server.run(migrate, { ...asking, reply: Schema.Void })
    // Nothing needs more than version 1's keys, so a user who may only read them still opens the store.
    yield* found ? Effect.catchTag(migration, "StoreError", () => Effect.void) : migration
  }
  return durable ? guarded(server, risks) : server
})
