import { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import type { ClientConfig, Pool, PoolClient } from "pg"
import { isLockTimeout, isReadOnly, isWrongIsolation, toStoreError } from "./Faults.ts"
import * as Lending from "./Lending.ts"

/**
 * An interrupted caller leaves at once, and a statement that was sent runs to its end. To cancel a commit that waits for
 * a standby would let its repeat find it stored.
 */
export interface Connections extends Pick<Lending.Lending, "doubt" | "onDoubt"> {
  /** One statement, in one round trip and a transaction of its own. */
  readonly query: SqlQueries.Query
  /** Several statements on one connection. */
  readonly session: <A, E>(body: (query: SqlQueries.Query) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>
}

const rowsOf = (client: PoolClient, text: string, values: ReadonlyArray<unknown> = []) =>
  client.query(text, [...values]).then(({ rows }) => rows)

/** Runs the statements of `body`, which use the same connection, between `begin` and a COMMIT. */
export const inTransaction = <A, E>(query: SqlQueries.Query, begin: string, body: Effect.Effect<A, E>) =>
  query(begin).pipe(
    Effect.zipRight(body),
    Effect.zipLeft(query("COMMIT")),
    Effect.onError(() => Effect.ignore(query("ROLLBACK")))
  )

// A server doesn't notice that a client has gone while it waits for a table, so each repeat would leave a process there.
const cancelWait = `SELECT pg_cancel_backend(pid) FROM pg_stat_activity
  WHERE pid = $1 AND wait_event = 'relation' AND usename = current_user AND starts_with($2, query)`

const ofSource = (source: Lending.Source): Connections => {
  const { doubt, lend, onDoubt } = Lending.make(source)

  /** Whether a connection can be used again after this error. What broke one may have broken all. */
  const survives = (error: unknown) => {
    if (!(error instanceof StoreError)) return false
    if (isLockTimeout(error) || isWrongIsolation(error)) return true
    if (error.transient || isReadOnly(error)) doubt(isReadOnly(error))
    return false
  }

  const send = <Row>(
    text: string,
    values: ReadonlyArray<unknown> | undefined,
    onSevered: (client: PoolClient) => void
  ) =>
    lend<ReadonlyArray<Row>, StoreError>({
      start: (client, end) =>
        void rowsOf(client, text, values).then(
          (rows) => end(Effect.succeed(rows), true),
          (cause) => {
            const error = toStoreError(cause)
            end(Effect.fail(error), survives(error))
          }
        ),
      onSevered
    })

  const stopWaiting = (client: PoolClient, text: string) => {
    if (!Predicate.hasProperty(client, "processID")) return
    const cancel = send(cancelWait, [client.processID, text], Lending.ignore)
    Effect.runFork(Effect.ignore(Effect.timeout(cancel, "1 second")))
  }

  return {
    doubt,
    onDoubt,
    query: (text, values) => send(text, values, (client) => stopWaiting(client, text)),
    session: <A, E>(body: (query: SqlQueries.Query) => Effect.Effect<A, E>) =>
      Effect.suspend(() => {
        let latest = ""
        return lend<A, E>({
          start: (client, end) =>
            Effect.runFork(
              body((text, values) =>
                Effect.tryPromise({ try: () => rowsOf(client, (latest = text), values), catch: toStoreError })
              )
            ).addObserver((exit) => end(exit, Exit.isSuccess(exit) || survives(Cause.squash(exit.cause)))),
          onSevered: (client) => stopWaiting(client, latest)
        })
      })
  }
}

export const ofPool = (pool: Pool, onStarved = Lending.ignore): Connections =>
  ofSource({
    // An error can come in the packet that makes a connection ready, and so before a promise of it would resolve.
    borrow: () =>
      new Promise((resolve, reject) =>
        pool.connect((error, client) => {
          if (!client) return reject(error)
          client.on("error", Lending.ignore)
          resolve({ client, giveBack: () => client.off("error", Lending.ignore).release() })
        })
      ),
    onStarved
  })

/** `reserve` never joins a caller's transaction. Only the driver's connection within it can be closed. */
export const ofClient = (client: PgClient): Connections =>
  ofSource({
    borrow: async () => {
      const scope = Effect.runSync(Scope.make())
      const reserved = await Effect.runPromise(Effect.either(Scope.extend(client.reserve, scope)))
      if (reserved._tag === "Left") throw reserved.left.cause
      const { pg } = reserved.right as unknown as { readonly pg: PoolClient }
      return { client: pg, giveBack: () => void Effect.runFork(Scope.close(scope, Exit.void)) }
    }
  })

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
