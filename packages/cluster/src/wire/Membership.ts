import { StoreError } from "@effect-swarm/core"
import { PgStore } from "@effect-swarm/store-pg"
import { openPool, tlsFailureOf } from "@effect-swarm/store-pg/internal"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import * as PgClient from "@effect/sql-pg/PgClient"
import { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type { Located } from "../Options.ts"

/**
 * A shard that only one runner can own needs no lock. With one, a slow or restarted database would stop the runner's
 * entity, so only the heartbeat is kept.
 */
const withoutLocks = (storage: RunnerStorage["Type"]) =>
  Effect.map(Effect.scope, (scope): RunnerStorage["Type"] => ({
    ...storage,
    acquire: (_, shards) => Effect.succeed([...shards]),
    refresh: (address, shards) =>
      Effect.as(Effect.forkIn(Effect.exit(storage.refresh(address, [])), scope), [...shards]),
    release: () => Effect.void,
    releaseAll: () => Effect.void
  }))

const remedies = new Map([
  ["42501", "Its role must be allowed to create tables in the schema."],
  ["25006", "The database is read-only: connect to the primary."]
])

const stateOf = ({ cause }: SqlError) => (Predicate.hasProperty(cause, "code") ? String(cause.code) : "")

/** Keeps only the message, because the driver's errors may carry the connection's settings. */
const toStoreError = (error: SqlError) => {
  const tls = tlsFailureOf(error.cause)
  if (tls) return new StoreError({ message: `The cluster could not connect: ${tls}`, transient: false })
  const remedy = remedies.get(stateOf(error))
  const { message } = error.cause instanceof Error ? error.cause : error
  return new StoreError({
    message: `The cluster could not open its tables: ${message}. ${remedy ?? "Check the server."}`,
    transient: remedy === undefined
  })
}

/** The library's column has no time zone, so each session would write and read a heartbeat in its own. */
const zoneHeartbeats = Effect.fnUntraced(function* (schema: string) {
  const sql = yield* PgClient.PgClient
  const unzoned = yield* sql`SELECT FROM information_schema.columns WHERE table_schema = ${schema}
    AND table_name = 'swarm_cluster_runners' AND data_type = 'timestamp without time zone'`
  if (unzoned.length === 0) return
  yield* sql`ALTER TABLE ${sql(schema)}.swarm_cluster_runners ALTER last_heartbeat TYPE timestamptz USING now()`.pipe(
    Effect.catchIf(
      (error) => stateOf(error) === "42501",
      () =>
        Effect.logWarning(
          "Runners whose database role is in another time zone won't be found until a driver or a runner has " +
            "started once as the owner of swarm_cluster_runners."
        )
    )
  )
})

/** The table of live runners, in the store's schema. */
export const layer = ({ schema, url }: Located) => {
  const client = openPool((typeof url === "string" ? url : Redacted.value(url)).trim(), 3, 15).pipe(
    Effect.map((pool) => PgClient.layerFromPool({ acquire: Effect.succeed(pool) })),
    Layer.unwrapScoped
  )
  // The library dies if it gets no connection.
  const make = Effect.catchAllDefect(SqlRunnerStorage.make({ prefix: `${schema}.swarm_cluster` }), (defect) =>
    defect instanceof SqlError ? defect : Effect.die(defect)
  )
  // Processes that start together race to create the tables, and the losers then find them there.
  const storage = Effect.retry(make, { times: 2 })
  return Layer.scoped(
    RunnerStorage,
    Effect.flatMap(Effect.zipLeft(storage, zoneHeartbeats(schema)), withoutLocks)
  ).pipe(
    Layer.provide(client),
    Layer.mapError((error) => (error._tag === "SqlError" ? toStoreError(error) : error)),
    Layer.provide(Layer.effectDiscard(PgStore.migrate({ url, schema })))
  )
}
