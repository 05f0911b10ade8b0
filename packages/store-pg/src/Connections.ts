import type { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import type { PgClient } from "@effect/sql-pg/PgClient"
import type { Connection } from "@effect/sql/SqlConnection"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { ClientConfig, Pool, PoolClient } from "pg"
import { toStoreError } from "./Faults.ts"

/**
 * An interrupted caller leaves at once, and its statement runs to its end. Cancelling goes by process id, which can hit
 * the connection's next user.
 */
export interface Connections {
  /** One statement, in one round trip and a transaction of its own. */
  readonly query: SqlQueries.Query
  /** Several statements on one connection. */
  readonly session: <A, E>(body: (query: SqlQueries.Query) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>
}

const detached = <A, E>(effect: Effect.Effect<A, E>) =>
  Effect.flatMap(Effect.forkDaemon(Effect.uninterruptible(effect)), (fiber) => Effect.flatten(fiber.await))

const queryOn =
  (target: Pool | PoolClient): SqlQueries.Query =>
  (text, values = []) =>
    Effect.tryPromise({ try: () => target.query(text, [...values]).then(({ rows }) => rows), catch: toStoreError })

/** Runs the statements of `body`, which use the same connection, between `begin` and a COMMIT. */
export const inTransaction = <A, E>(query: SqlQueries.Query, begin: string, body: Effect.Effect<A, E>) =>
  query(begin).pipe(
    Effect.zipRight(body),
    Effect.zipLeft(query("COMMIT")),
    Effect.onError(() => Effect.ignore(query("ROLLBACK")))
  )

export const ignore = (): void => {}

export const ofPool = (pool: Pool): Connections => ({
  query: queryOn(pool),
  session: (body) =>
    detached(
      Effect.acquireUseRelease(
        Effect.tryPromise({ try: () => pool.connect(), catch: toStoreError }),
        (client) => body(queryOn(client.on("error", ignore))),
        (client, exit) => Effect.sync(() => client.off("error", ignore).release(exit._tag === "Failure"))
      )
    )
})

export const guard = <A, R>(effect: Effect.Effect<A, SqlError, R>): Effect.Effect<A, StoreError, R> =>
  Effect.catchAllDefect(
    Effect.mapError(effect, ({ cause }) => toStoreError(cause)),
    toStoreError
  )

/** Statements on a bare connection open no spans. */
export const queryOf =
  (connection: Connection): SqlQueries.Query =>
  (text, values = []) =>
    guard(connection.execute(text, values, undefined))

/** `reserve` never joins a caller's transaction. */
export const ofClient = (client: PgClient): Connections => {
  const session: Connections["session"] = (body) =>
    guard(client.reserve).pipe(
      Effect.flatMap((connection) => body(queryOf(connection))),
      Effect.scoped,
      detached
    )
  return { session, query: (text, values) => session((send) => send(text, values)) }
}

/** The settings for one more connection to a client's database. */
export const settingsOf = ({ config }: PgClient): ClientConfig => ({
  connectionString: config.url && Redacted.value(config.url),
  host: config.host,
  port: config.port,
  database: config.database,
  user: config.username,
  password: config.password && Redacted.value(config.password),
  ssl: config.ssl,
  ...(config.stream && { stream: config.stream }),
  application_name: config.applicationName
})
