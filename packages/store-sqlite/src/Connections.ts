import { StoreError } from "@effect-swarm/core"
import type { SqliteClient } from "@effect/sql-sqlite-node/SqliteClient"
import { TransactionConnection } from "@effect/sql/SqlClient"
import type { Connection as SqlConnection } from "@effect/sql/SqlConnection"
import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { toStoreError } from "./Faults.ts"

/** Runs one statement, and throws the driver's errors. Without parameters, the statement is not kept. */
export type Execute = (text: string, parameters?: Record<string, unknown>) => ReadonlyArray<any>

export interface Connection {
  readonly path: string
  /** Lends the connection while it is in no transaction. */
  readonly lend: <A>(borrow: (execute: Execute) => Effect.Effect<A, StoreError>) => Effect.Effect<A, StoreError>
}

/** A connection of the store's own. It calls the driver directly, as an Effect for each statement would double a commit's cost. */
export const toFile = (path: string): Effect.Effect<Connection, StoreError, Scope> =>
  Effect.acquireRelease(
    Effect.try({ try: () => new Sqlite(path, { timeout: 5 }), catch: (thrown) => toStoreError(path, thrown) }),
    (database) => Effect.sync(() => database.close())
  ).pipe(
    Effect.map((database) => {
      const statements = new Map<string, Sqlite.Statement<[object]>>()
      const execute: Execute = (text, parameters) => {
        const statement = statements.get(text) ?? database.prepare<[object]>(text)
        if (parameters) statements.set(text, statement)
        if (statement.reader) return statement.all(parameters ?? {})
        statement.run(parameters ?? {})
        return []
      }
      return { path, lend: (borrow) => borrow(execute) }
    })
  )

const heldByApplication = (transient: boolean) =>
  new StoreError({
    message:
      "The SQLite store waited 5 s for a transaction of the application's to end. " +
      "They share one connection, so call the swarm outside that transaction.",
    transient
  })

/** Waits for the application's connection to be in no transaction, even if the caller's fiber is in one. */
export const reserve = (client: SqliteClient): Effect.Effect<SqlConnection, StoreError, Scope> =>
  Effect.interruptible(client.reserve).pipe(
    Effect.mapError(({ cause }) => toStoreError(client.config.filename, cause)),
    Effect.timeout("5 seconds"),
    // To try again would only hold the caller's own transaction open for longer.
    Effect.catchTag("TimeoutException", () =>
      Effect.flatMap(Effect.serviceOption(TransactionConnection), (own) => heldByApplication(Option.isNone(own)))
    )
  )

/** Statements on a bare connection open no spans. */
export const executeOn =
  (connection: SqlConnection): Execute =>
  (text, parameters) => {
    const rows = parameters
      ? connection.execute(text, [parameters], undefined)
      : connection.executeUnprepared(text, [], undefined)
    return Either.getOrThrowWith(Effect.runSync(Effect.either(rows)), ({ cause }) => cause)
  }

/** The application's connection. */
export const ofClient = (client: SqliteClient): Connection => ({
  path: client.config.filename,
  lend: (borrow) => Effect.scoped(Effect.flatMap(reserve(client), (connection) => borrow(executeOn(connection))))
})
