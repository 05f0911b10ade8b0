import type { StoreError } from "@effect-swarm/core"
import { GroupCommit, type SqlQueries } from "@effect-swarm/store-sql"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Runtime from "effect/Runtime"
import * as Schedule from "effect/Schedule"
import type { Connection, Execute } from "./Connections.ts"
import { isLocked, lacksRoom, toStoreError } from "./Faults.ts"
import type { Locks } from "./Locks.ts"

/** The connection, for as long as one store call has it to itself. Nothing here waits, so no two calls interleave. */
export interface Session {
  /** Statements may also use the parameter `$now`. */
  readonly query: <Row>(text: string, values?: ReadonlyArray<unknown>) => ReadonlyArray<Row>
  /** Bypasses the statement cache, which would remember a failure such as a missing table. */
  readonly once: <Row>(text: string) => ReadonlyArray<Row>
  readonly now: number
}

export interface Database {
  /** For a body that only reads. */
  readonly use: <A>(body: (session: Session) => A) => Effect.Effect<A, StoreError>
  /** Runs the body outside a transaction, while no other store writes. */
  readonly alone: Database["use"]
  /**
   * Calls of one turn of the event loop share a transaction, and so one sync of the disk. A body must refuse before it
   * writes anything, and may run again.
   */
  readonly write: <A, E>(body: (session: Session) => Either.Either<A, E>) => Effect.Effect<A, E | StoreError>
  readonly query: SqlQueries.Query
  /** One statement, as a `write`. */
  readonly change: SqlQueries.Query
}

interface Write extends GroupCommit.Call {
  readonly body: (session: Session) => Either.Either<unknown, unknown>
}

/** Runs first in each transaction, and throws if this process may not write. */
type Admit = (session: Session) => void

const liveClock = Clock.make()

const whileBusy = Schedule.jittered(Schedule.spaced("4 millis")).pipe(Schedule.upTo("10 seconds"))

/** Waits for another process's lock between tries, in real time, because SQLite's own wait blocks the event loop. */
export const retryBusy = <A>(effect: Effect.Effect<A, StoreError>) =>
  Effect.catchIf(effect, isLocked, () =>
    Effect.withClock(Effect.retry(effect, { while: isLocked, schedule: whileBusy }), liveClock)
  )

/** Long enough for a process that waits for the lock to take it. */
export const giveWay: Effect.Effect<void> = Effect.withClock(Effect.sleep("10 millis"), liveClock)

export const sessionOn = (execute: Execute, now: number): Session => ({
  now,
  query: (text, values = []) => {
    const named: Record<string, unknown> = { now }
    values.forEach((value, index) => (named[index + 1] = value))
    return execute(text, named)
  },
  once: execute
})

/** Lets several statements see the same rows. */
export const inSnapshot = <A>({ query }: Session, read: () => A): A => {
  query("BEGIN")
  try {
    return read()
  } finally {
    query("COMMIT")
  }
}

/** Moves the log into the file as far as it can, so that the next write needs no more room for the log. */
export const reuseLog = ({ once }: Session): void => void Either.try(() => once("PRAGMA main.wal_checkpoint(PASSIVE)"))

const transact = (session: Session, admit: Admit, writes: ReadonlyArray<Write>) => {
  // A plain BEGIN fails at its first write, with no wait, if another process wrote since its first read.
  session.query("BEGIN IMMEDIATE")
  try {
    admit(session)
    const outcomes = writes.map(({ body }) => body(session))
    session.query("COMMIT")
    return outcomes
  } catch (fault) {
    try {
      session.once("ROLLBACK")
    } catch {
      // After some faults, such as a full disk, SQLite has already rolled back.
    }
    throw fault
  }
}

export const make = Effect.fnUntraced(function* (
  { lend, path }: Connection,
  locks: Locks,
  admit: Admit = () => {}
): Effect.fn.Return<Database> {
  const [clock, runtime] = [yield* Effect.clock, yield* Effect.runtime<never>()]

  const under =
    (guard: Locks["reading"]): Database["use"] =>
    (body) =>
      retryBusy(
        lend((execute) =>
          Effect.try({
            try: () => guard(() => body(sessionOn(execute, clock.unsafeCurrentTimeMillis()))),
            catch: (thrown) => toStoreError(path, thrown)
          })
        )
      )

  const [use, alone] = [under(locks.reading), under(locks.writing)]

  const queue = GroupCommit.make<Write>({
    transact: (writes) => {
      const attempt = alone((session) => transact(session, admit, writes))
      // SQLite starts its log afresh only at 1,000 pages, which a full disk may never let it reach.
      return Effect.catchIf(attempt, lacksRoom, () => Effect.zipRight(alone(reuseLog), attempt))
    },
    isOfOne: lacksRoom,
    // Replies from the network come one callback at a time, so only the end of the event loop's turn finds them all.
    schedule: (take, store) => setImmediate(() => Runtime.runFork(runtime, store(take()))),
    concurrency: 1
  })

  const write: Database["write"] = (body) =>
    Effect.async((resume) => {
      let isAwaited = true
      // A call that was given up while it waited for the lock would lease runs to nobody, or undo a later one.
      queue({ body: (session) => (isAwaited ? body(session) : Either.void), resume })
      return Effect.sync(() => (isAwaited = false))
    })

  return {
    use,
    alone,
    write,
    query: (text, values) => use((session) => session.query(text, values)),
    change: (text, values) => write((session) => Either.right(session.query(text, values)))
  }
})
