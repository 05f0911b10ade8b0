import { StoreError } from "@effect-swarm/core"
import type { SqlQueries } from "@effect-swarm/store-sql"
import type { Connection } from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"

/** The connection, for as long as one store call has it to itself. */
export interface Session {
  /** Statements may also use the parameter `$now`. */
  readonly query: SqlQueries.Query
  /** Bypasses the statement cache, which would remember a failure such as a missing table. */
  readonly once: <Row>(text: string) => Effect.Effect<ReadonlyArray<Row>, StoreError>
  readonly now: number
}

export interface Database {
  readonly use: <A, E>(body: (session: Session) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>
  /** A write transaction, rolled back if the body fails. The body may run again, and must never wait. */
  readonly write: Database["use"]
  readonly query: SqlQueries.Query
}

const remedies: ReadonlyArray<readonly [code: RegExp, remedy: string]> = [
  [/^SQLITE_NOTADB/, "Give the path of a SQLite database, or of a file that doesn't exist yet."],
  [/^SQLITE_CORRUPT/, "Restore the file from a backup."],
  [/^(SQLITE_FULL|ENOSPC)/, "Free some space on its disk."],
  [/^SQLITE_(BUSY|LOCKED)/, "Another connection holds a long write transaction. Try again when it has ended."],
  [/^(SQLITE_(CANTOPEN|READONLY|PERM)|E[A-Z]+$)/, "The path must name a file, and it and its folder must be writable."]
]

export const toStoreError = (path: string, thrown: unknown): StoreError => {
  const cause = thrown instanceof SqlError ? thrown.cause : thrown
  const code = Predicate.hasProperty(cause, "code") ? String(cause.code) : ""
  const remedy = remedies.find(([pattern]) => pattern.test(code))?.[1] ?? ""
  const reason = cause instanceof Error ? cause.message : String(cause)
  return new StoreError({
    message: `The SQLite store ${JSON.stringify(path)} failed: ${reason}. ${remedy}`.trimEnd(),
    transient: /^SQLITE_(BUSY|LOCKED|PROTOCOL)/.test(code)
  })
}

const liveClock = Clock.make()

const whileBusy = Schedule.jittered(Schedule.spaced("4 millis")).pipe(Schedule.upTo("10 seconds"))

const isBusy = (error: unknown) => error instanceof StoreError && error.transient

/** Waits for another process's lock between tries, in real time, because SQLite's own wait blocks the event loop. */
const retryBusy = <A, E>(effect: Effect.Effect<A, E>) =>
  Effect.catchIf(effect, isBusy, () =>
    Effect.clockWith((clock) =>
      Effect.withClock(effect, clock).pipe(
        Effect.retry({ while: isBusy, schedule: whileBusy }),
        Effect.withClock(liveClock)
      )
    )
  )

/** Lends a connection that is in no transaction. Statements on a bare connection open no spans. */
export type Lender = <A, E>(borrow: (connection: Connection) => Effect.Effect<A, E>) => Effect.Effect<A, E | StoreError>

export const make = (path: string, lend: Lender): Database => {
  const failed = (thrown: unknown) => (thrown instanceof StoreError ? thrown : toStoreError(path, thrown))

  const sessionOn = (connection: Connection, now: number): Session => ({
    now,
    query: (text, values = []) => {
      const named: Record<string, unknown> = { now }
      values.forEach((value, index) => (named[index + 1] = value))
      return Effect.mapError(connection.execute(text, [named], undefined), failed)
    },
    once: (text) =>
      Effect.flatMap(
        Effect.try({ try: () => connection.executeUnprepared(text, [], undefined), catch: failed }),
        Effect.mapError(failed)
      )
  })

  // The body never yields. If it did, a statement of the application's that was already past the client's semaphore
  // could land in the store's transaction, and a second connection in this process could block on it.
  const use: Database["use"] = (body) =>
    lend((connection) => {
      const attempt = Effect.clockWith((clock) => body(sessionOn(connection, clock.unsafeCurrentTimeMillis())))
      return retryBusy(Effect.withMaxOpsBeforeYield(Effect.uninterruptible(attempt), Number.MAX_SAFE_INTEGER))
    })

  const write: Database["use"] = (body) =>
    use((session) => {
      const committed = Effect.zipLeft(
        Effect.suspend(() => body(session)),
        session.query("COMMIT")
      )
      // After some faults, such as a full disk, SQLite has already rolled back.
      const rollBack = () => Effect.ignore(session.once("ROLLBACK"))
      // A plain BEGIN fails at its first write, with no wait, if another process wrote since its first read.
      return Effect.zipRight(session.query("BEGIN IMMEDIATE"), Effect.onError(committed, rollBack))
    })

  return { use, write, query: (text, values) => use((session) => session.query(text, values)) }
}
