import type { StoreError } from "@effect-swarm/core"
import type { SqlVersion } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { escapeIdentifier } from "pg"
import type { Connections } from "./Connections.ts"
import * as Writes from "./Writes.ts"

export interface Schema extends Connections {
  readonly name: string
  /** What stands before the name of a table or a function. */
  readonly prefix: string
}

/** A schema, through any one way to run a statement. */
export type Reached = Pick<Schema, "name" | "prefix" | "query">

/** A schema that is up to date, or that may only be read. */
export interface Database extends Writes.Writes, Pick<Connections, "doubt" | "onDoubt"> {
  readonly name: string
  readonly prefix: string
  /** The schema's version. A replica of version 1 opens as it is, and changes when its primary migrates. */
  readonly version: Effect.Effect<number, StoreError>
  /** For a statement that only reads. */
  readonly query: Connections["query"]
  /** The result of one of the store's functions. */
  readonly call: <A>(name: string, values: ReadonlyArray<unknown>) => Effect.Effect<A | null, StoreError>
}

/** SQL for one of the server's clocks, in milliseconds. */
export const millis = (clock: "clock_timestamp" | "statement_timestamp") =>
  `CAST(floor(extract(epoch FROM ${clock}()) * 1000) AS bigint)`

export const schemaOf = (connections: Connections, name: string): Schema => ({
  ...connections,
  name,
  prefix: `${escapeIdentifier(name)}.swarm_`
})

/** The schema through the store's own connections, and through a transaction of the application's. */
export interface Databases {
  readonly own: Database
  readonly within: (transaction: Connections["query"]) => Database
}

/** While `refusalOf` gives an error, writes fail with it. It is asked again at each, so a remedy needs no restart. */
export const make = Effect.fnUntraced(function* (
  schema: Schema,
  currentVersion: number,
  refusalOf: (schema: Reached) => Effect.Effect<StoreError | undefined, StoreError>
): Effect.fn.Return<Databases, StoreError> {
  const { doubt, name, onDoubt, prefix } = schema
  const admit = `${prefix}admit(${currentVersion})`
  const [session] = yield* schema.query<{
    readonly isolation: string
    readonly read_only: string
    readonly version: number
  }>(
    `SELECT current_setting('transaction_isolation') AS isolation, current_setting('transaction_read_only') AS read_only,
       version FROM ${prefix}version`
  )
  const opened = { isolation: session?.isolation ?? "", isWritable: session?.read_only === "off" }
  let isRefused = (yield* refusalOf(schema)) !== undefined
  let known = Number(session?.version)

  const allowedOn = (query: Connections["query"]) =>
    Effect.suspend(() =>
      isRefused
        ? Effect.flatMap(
            refusalOf({ name, prefix, query }),
            (error) => error ?? Effect.sync(() => void (isRefused = false))
          )
        : Effect.void
    )

  const databaseOn = (query: Connections["query"], writes: Writes.Writes): Database => ({
    ...writes,
    name,
    prefix,
    query,
    doubt,
    onDoubt,
    version: Effect.suspend(() =>
      known >= currentVersion
        ? Effect.succeed(known)
        : Effect.map(
            query<SqlVersion.Row>(`SELECT version FROM ${prefix}version`),
            ([row]) => (known = Number(row?.version))
          )
    ),
    call: <A>(called: string, values: ReadonlyArray<unknown>) =>
      Effect.map(writes.invoke([{ name: called, values }]), ([result]) => result as A | null)
  })

  return {
    own: databaseOn(schema.query, Writes.make(schema, opened, admit, allowedOn(schema.query))),
    within: (query) => databaseOn(query, Writes.joined(prefix, query, admit, allowedOn(query)))
  }
})
