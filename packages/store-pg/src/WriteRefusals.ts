import { StoreError } from "@effect-swarm/core"
import type { SqlVersion } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Schema } from "./Database.ts"
import { currentVersion, strayFunctions, tableNames } from "./Schema.ts"

interface Survey {
  readonly is_unsynced: boolean
  readonly unlogged: string | null
}

// With a synchronous standby, a commit is on another machine before it is acknowledged.
const survey = `SELECT current_setting('fsync') = 'off' AND current_setting('synchronous_standby_names') = '' AS is_unsynced,
  (SELECT string_agg(relname, ', ') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
   WHERE nspname = $1 AND relname = ANY ($2) AND relpersistence = 'u') AS unlogged`

const accept = "To accept that, give the layer `durable: false`, or add ?durable=false to the URL."

/** Why the store must not write to this schema, if there is a reason. */
export const refusalOf = Effect.fnUntraced(function* (schema: Schema, durable: boolean) {
  const [found] = durable ? yield* schema.query<Survey>(survey, [schema.name, tableNames]) : []
  const [stored] = yield* schema.query<SqlVersion.Row>(`SELECT version FROM ${schema.prefix}version`)
  const reasons = [
    Number(stored?.version) < currentVersion &&
      "It was opened read-only, and has an earlier release's version. Run PgStore.migrate on the primary.",
    (yield* strayFunctions(schema)).length > 0 &&
      "It was renamed, and its functions still use the tables under the old name. " +
        "Have its owner run PgStore.migrate, or effect-swarm migrate, on the new name.",
    found?.is_unsynced && `The server's fsync is off, so a crash of the machine can lose runs: turn it on. ${accept}`,
    found?.unlogged && `A crash empties its unlogged tables (${found.unlogged}): ALTER TABLE … SET LOGGED. ${accept}`
  ].filter(Boolean)
  if (reasons.length === 0) return undefined
  const message = `The store won't write to the Postgres schema ${JSON.stringify(schema.name)}. ${reasons.join(" ")}`
  return new StoreError({ message, transient: false })
})
