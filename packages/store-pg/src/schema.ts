import { FormatTooNew, StoreError } from "@effect-swarm/core"
import type { SqlQueries, SqlRows } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { escapeIdentifier } from "pg"
import type { Database } from "./Database.ts"
import { functions } from "./migrations/functions.ts"
import { tables } from "./migrations/tables.ts"

/** The script that leads to each version. A released entry never changes. */
const migrations = [tables + functions]

const refuse = (message: string) => new StoreError({ message, transient: false })

interface Survey {
  readonly encoding: string
  readonly has_schema: boolean
  readonly has_tables: boolean
}

const inspect = Effect.fnUntraced(function* ({ prefix, schema }: Database, query: SqlQueries.Query) {
  // Postgres would cut a longer name short, and two stores could end up as one.
  if (schema === "" || schema.includes("\u0000") || Buffer.byteLength(schema) > 63) {
    return yield* refuse(`${JSON.stringify(schema)} can't name a Postgres schema. Use 1 to 63 bytes, without U+0000.`)
  }
  const [survey] = yield* query<Survey>(
    `SELECT current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS has_schema,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'swarm_version') AS has_tables`,
    [schema]
  )
  if (survey?.encoding !== "UTF8" && survey?.encoding !== "SQL_ASCII") {
    return yield* refuse(`The database's encoding, ${survey?.encoding}, can't hold every string. Use one in UTF8.`)
  }
  const [row] = survey.has_tables
    ? yield* query<{ readonly version: SqlRows.Integer }>(`SELECT version FROM ${prefix}version`)
    : []
  const found = Number(row?.version ?? 0)
  if (found <= migrations.length) return { version: found, hasSchema: survey.has_schema }
  const subject = `The Postgres schema ${JSON.stringify(schema)}`
  return yield* new FormatTooNew({ subject, found, supported: migrations.length })
})

/** Runs the body in a transaction, in turn with every other process that changes this schema. */
const exclusively = <E>(database: Database, body: (query: SqlQueries.Query) => Effect.Effect<unknown, E>) =>
  database.session((query) =>
    Effect.gen(function* () {
      yield* query("BEGIN ISOLATION LEVEL READ COMMITTED")
      yield* query("SELECT pg_advisory_xact_lock(hashtext('effect-swarm'), hashtext($1))", [database.schema])
      yield* body(query)
      yield* query("COMMIT")
    }).pipe(Effect.onError(() => Effect.ignore(query("ROLLBACK"))))
  )

/** Brings the schema up to date. One that already is needs no right to change it. */
export const migrate = Effect.fnUntraced(function* (database: Database) {
  if ((yield* inspect(database, database.query)).version === migrations.length) return
  yield* exclusively(
    database,
    Effect.fnUntraced(function* (query) {
      const { hasSchema, version } = yield* inspect(database, query)
      const name = escapeIdentifier(database.schema)
      // IF NOT EXISTS would ask for the right to create schemas even where there is nothing to create.
      if (!hasSchema) yield* query(`CREATE SCHEMA ${name}`)
      yield* query(`SET LOCAL search_path = ${name}, pg_temp`)
      for (const script of migrations.slice(version)) yield* query(script)
      yield* query("UPDATE swarm_version SET version = $1", [migrations.length])
    })
  )
})

export const verify = Effect.fnUntraced(function* (database: Database) {
  const { version } = yield* inspect(database, database.query)
  if (version === migrations.length) return
  return yield* refuse(
    `The Postgres schema ${JSON.stringify(database.schema)} has version ${version}, and this release needs version ` +
      `${migrations.length}. Run PgStore.migrate first.`
  )
})

/** Lets a role use the store, and nothing else in the schema. */
export const grant = (database: Database, role: string) => {
  const { prefix, schema } = database
  const to = `TO ${escapeIdentifier(role)}`
  const all = (names: ReadonlyArray<string>) => names.map((name) => prefix + name).join()
  return exclusively(database, (query) =>
    query(
      `GRANT USAGE ON SCHEMA ${escapeIdentifier(schema)} ${to};
       GRANT SELECT ON ${prefix}version ${to};
       GRANT SELECT, INSERT, UPDATE, DELETE ON ${all(["runs", "segments", "requests", "accounts", "charges"])} ${to};
       GRANT EXECUTE ON FUNCTION ${all(["create", "commit", "acquire", "send", "charge", "correct"])} ${to}`
    )
  )
}
