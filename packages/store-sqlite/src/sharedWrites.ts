import { StoreError } from "@effect-swarm/core"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import type { Database, Session } from "./Database.ts"

interface Write {
  readonly body: (session: Session) => Effect.Effect<any, any>
  readonly outcome: Deferred.Deferred<any, any>
}

/** A refusal comes before the body writes anything, so only a fault of the store's spoils the transaction. */
const weigh = ({ body }: Write, session: Session) =>
  Effect.matchEffect(body(session), {
    onSuccess: (value) => Effect.succeed<Exit.Exit<unknown, unknown>>(Exit.succeed(value)),
    onFailure: (error) => (error instanceof StoreError ? Effect.fail(error) : Effect.succeed(Exit.fail(error)))
  })

/** Gives a `write` whose calls share a transaction, and so one sync of the disk, when they come at the same moment. */
export const sharedWrites = (write: Database["write"]): Database["write"] => {
  const waiting: Array<Write> = []

  const store = (writes: ReadonlyArray<Write>): Effect.Effect<void> =>
    Effect.matchCauseEffect(
      write((session) => Effect.forEach(writes, (each) => weigh(each, session))),
      {
        onSuccess: (exits) =>
          Effect.sync(() => exits.forEach((exit, at) => writes[at] && Deferred.unsafeDone(writes[at].outcome, exit))),
        onFailure: (cause) => {
          const isOutage = cause._tag === "Fail" && cause.error.transient
          // The fault may lie with one of them, so each gets a transaction of its own.
          if (writes.length > 1 && !isOutage) return Effect.forEach(writes, (each) => store([each]), { discard: true })
          return Effect.sync(() => writes.forEach(({ outcome }) => Deferred.unsafeDone(outcome, Exit.failCause(cause))))
        }
      }
    )

  // It starts once every fiber that is ready has had its turn, and no caller's interruption can stop it.
  const flush = Effect.forkDaemon(Effect.suspend(() => store(waiting.splice(0))))

  return (body) =>
    Effect.uninterruptibleMask((restore) => {
      const outcome = Deferred.unsafeMake<any, any>(FiberId.none)
      return waiting.push({ body, outcome }) > 1 ? restore(outcome) : Effect.zipRight(flush, restore(outcome))
    })
}
