import { type SqlQueries, SqlVersion } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { escapeIdentifier } from "pg"
import { inTransaction } from "./Connections.ts"
import type { Reached, Schema } from "./Database.ts"
import { functions } from "./migrations/Functions.ts"
import { functionNames2, tables2, version2 } from "./migrations/Version2.ts"
import { tables } from "./migrations/Tables.ts"
import { refuse, remedies } from "./Remedies.ts"

/**
 * The scripts that lead to each version. A released entry never changes. One that does more than add must also raise
 * `oldest_writer` to its own version.
 */
const migrations = [[tables + functions], [version2, ...SqlVersion.listIndexes2("swarm_")]]

export const currentVersion = migrations.length

export const tableNames = ["runs", "segments", "requests", "accounts", "charges", ...tables2].map(
  (name) => `swarm_${name}`
)

const functionNames = ["create", "commit", "acquire", "send", "charge", "correct", ...functionNames2].map(
  (name) => `swarm_${name}`
)

interface Survey {
  readonly encoding: string
  readonly is_read_only: boolean
  readonly has_schema: boolean
  readonly has_tables: boolean
}

const inspect = Effect.fnUntraced(function* ({ name: schema, prefix }: Schema, query: SqlQueries.Query) {
  // Postgres would cut a longer name short, and two stores could end up as one.
  if (schema === "" || schema.includes("\u0000") || Buffer.byteLength(schema) > 63) {
    return yield* refuse(`${JSON.stringify(schema)} can't name a Postgres schema. Use 1 to 63 bytes, without U+0000.`)
  }
  const [survey] = yield* query<Survey>(
    `SELECT current_setting('server_encoding') AS encoding,
       current_setting('transaction_read_only') = 'on' AS is_read_only,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS has_schema,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'swarm_version') AS has_tables`,
    [schema]
  )
  if (survey?.encoding !== "UTF8" && survey?.encoding !== "SQL_ASCII") {
    return yield* refuse(`The database's encoding, ${survey?.encoding}, can't hold every string. Use one in UTF8.`)
  }
  const [row] = survey.has_tables ? yield* query<SqlVersion.Row>(`SELECT * FROM ${prefix}version`) : []
  const version = yield* SqlVersion.check(`The Postgres schema ${JSON.stringify(schema)}`, row, currentVersion)
  return { version, hasSchema: survey.has_schema, isReadOnly: survey.is_read_only }
})

/** Whether it is a store on a replica, or the like. Reads need nothing past version 1, so that opens as it is. */
export const isOnlyReadable = (schema: Schema) =>
  Effect.map(inspect(schema, schema.query), ({ isReadOnly, version }) => isReadOnly && version > 0)

/** Runs the body in a transaction, in turn with every other process that changes this schema. */
const exclusively = <E>(schema: Schema, body: (query: SqlQueries.Query) => Effect.Effect<unknown, E>) =>
  schema.session((query) => {
    const lock = query("SELECT pg_advisory_xact_lock(hashtext('effect-swarm'), hashtext($1))", [schema.name])
    return inTransaction(query, "BEGIN ISOLATION LEVEL READ COMMITTED", Effect.zipRight(lock, body(query)))
  })

/** Brings the schema up to date. One that already is needs no right to change it. */
export const migrate = Effect.fnUntraced(function* (schema: Schema) {
  if ((yield* inspect(schema, schema.query)).version >= currentVersion) return
  yield* exclusively(
    schema,
    Effect.fnUntraced(function* (query) {
      const { hasSchema, version } = yield* inspect(schema, query)
      if (version >= currentVersion) return
      const name = escapeIdentifier(schema.name)
      // IF NOT EXISTS would ask for the right to create schemas even where there is nothing to create.
      if (!hasSchema) yield* query(`CREATE SCHEMA ${name}`)
      yield* query(`SET LOCAL search_path = ${name}, pg_temp`)
      for (const script of migrations.slice(version).flat()) yield* query(script)
      // Where a publication covers it, a table without a key can't otherwise be updated.
      yield* query("ALTER TABLE swarm_version REPLICA IDENTITY FULL")
      yield* query("UPDATE swarm_version SET version = $1", [currentVersion])
    })
  )
})

/** A function finds the tables by its schema's name, which it keeps when the schema is renamed. */
export const strayFunctions = ({ name, query }: Reached) =>
  query<{ readonly proname: string }>(
    `SELECT proname FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE nspname = $1 AND proname = ANY ($2)
     AND NOT coalesce(format('search_path=%I, pg_temp', nspname) = ANY (proconfig), false)`,
    [name, functionNames]
  )

/** Points the functions of a renamed schema at its own tables. */
export const followRename = Effect.fnUntraced(function* (schema: Schema) {
  const strays = yield* strayFunctions(schema)
  if (strays.length === 0) return
  const name = escapeIdentifier(schema.name)
  const statements = strays.map(({ proname }) => `ALTER FUNCTION ${name}.${proname} SET search_path = ${name}, pg_temp`)
  yield* exclusively(schema, (query) => query(statements.join(";")))
})

export const verify = Effect.fnUntraced(function* (schema: Schema) {
  const { version } = yield* inspect(schema, schema.query)
  if (version >= currentVersion) return
  if (version === 0) {
    return yield* refuse(
      `There is no store in the Postgres schema ${JSON.stringify(schema.name)}. Check the URL and the schema, or ` +
        `create it with ${remedies.migrate.text}.`,
      remedies.migrate
    )
  }
  return yield* refuse(
    `The Postgres schema ${JSON.stringify(schema.name)} has version ${version}, and this release needs version ` +
      `${currentVersion}. Have its owner run ${remedies.migrate.text}, first.`,
    remedies.migrate
  )
})

/** Lets a role use the store, and nothing else in the schema. */
export const grant = (schema: Schema, role: string) => {
  const name = escapeIdentifier(schema.name)
  const to = `TO ${escapeIdentifier(role)}`
  const all = (names: ReadonlyArray<string>) => names.map((each) => `${name}.${each}`).join()
  return exclusively(schema, (query) =>
    query(
      `GRANT USAGE ON SCHEMA ${name} ${to};
       GRANT SELECT ON ${schema.prefix}version ${to};
       GRANT SELECT, INSERT, UPDATE, DELETE ON ${all(tableNames)} ${to};
       GRANT EXECUTE ON FUNCTION ${all(functionNames)} ${to}`
    )
  )
}
