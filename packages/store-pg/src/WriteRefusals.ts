import type { SqlVersion } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { Reached } from "./Database.ts"
import { refuse, remedies } from "./Remedies.ts"
import { currentVersion, strayFunctions, tableNames } from "./Schema.ts"

interface Survey {
  readonly is_unsynced: boolean
  readonly unlogged: string | null
}

// With a synchronous standby, a commit is on another machine before it is acknowledged.
const survey = `SELECT current_setting('fsync') = 'off' AND current_setting('synchronous_standby_names') = '' AS is_unsynced,
  (SELECT string_agg(relname, ', ') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
   WHERE nspname = $1 AND relname = ANY ($2) AND relpersistence = 'u') AS unlogged`

/** Why the store must not write to this schema, if there is a reason. */
export const refusalOf = Effect.fnUntraced(function* (schema: Reached, durable: boolean) {
  const [found] = durable ? yield* schema.query<Survey>(survey, [schema.name, tableNames]) : []
  const [stored] = yield* schema.query<SqlVersion.Row>(`SELECT version FROM ${schema.prefix}version`)
  const { acceptLoss, migrate, migratePrimary } = remedies
  const reasons = [
    Number(stored?.version) < currentVersion && {
      said: `It was opened read-only, and has an earlier release's version. ${migratePrimary.text}`,
      remedy: migratePrimary
    },
    (yield* strayFunctions(schema)).length > 0 && {
      said: `It was renamed, and its functions still use the tables under the old name. Have its owner run ${migrate.text}, on the new name.`,
      remedy: migrate
    },
    found?.is_unsynced && {
      said: `The server's fsync is off, so a crash of the machine can lose runs: turn it on. ${acceptLoss.text}`,
      remedy: acceptLoss
    },
    found?.unlogged && {
      said: `A crash empties its unlogged tables (${found.unlogged}): ALTER TABLE … SET LOGGED. ${acceptLoss.text}`,
      remedy: acceptLoss
    }
  ].flatMap((reason) => reason || [])
  if (reasons.length === 0) return undefined
  const all = reasons.map(({ said }) => said).join(" ")
  const message = `The store won't write to the Postgres schema ${JSON.stringify(schema.name)}. ${all}`
  return refuse(message, ...reasons.map(({ remedy }) => remedy))
})
