import * as Cause from "effect/Cause"
import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move, Reply, Report } from "../domain/Command.ts"
import type { DriverError } from "../domain/RunErrors.ts"
import { pastDeadline } from "../domain/TaskErrors.ts"
import type { Abort } from "../runtime/Abort.ts"
import { type AttemptPort, retractionOf } from "../runtime/AttemptPort.ts"
import { Bodies } from "../services/Bodies.ts"
import { Charges } from "./Charges.ts"
import type { HeldLease } from "./Lease.ts"
import type { Envelope, Queue } from "./Queue.ts"

const untilStopped = Effect.interruptible(Effect.never)

/** What a driver lends its attempts. */
export interface Lent {
  readonly clock: Clock
  readonly queue: Queue
  readonly lease: HeldLease
  readonly bodies: Bodies
  readonly charges: Charges
}

export const envelopeOf = ({ start, taskId }: Attempt, move: Move, reply?: Envelope["reply"]): Envelope => ({
  _tag: "Command",
  command: { _tag: "Attempt", taskId, start, move },
  reply
})

/** The driver's end of one attempt's port. */
export const portOf = ({ bodies, charges, clock, lease, queue }: Lent, attempt: Attempt, abort: Abort): AttemptPort => {
  const { deadline = Infinity, start } = attempt
  const send = (move: Move) => queue.offer(envelopeOf(attempt, move))
  const report = (draft: Report) => send({ _tag: "Report", draft })

  /** A failure of the store, or of a service, is the driver's and never the task's. */
  const orStop = <A>(effect: () => Effect.Effect<A, DriverError>) =>
    Effect.catchAllCause(Effect.suspend(effect), (cause) =>
      Cause.isInterruptedOnly(cause) ? Effect.interrupt : Effect.zipRight(queue.fail(cause), untilStopped)
    )

  const giveBack = (move: Move, reply: Reply) => {
    const retraction = retractionOf(move, reply)
    if (retraction) send(retraction)
  }

  const post = (move: Move): Effect.Effect<void> => {
    const event = move._tag === "Report" ? move.draft.event : undefined
    if (event?.type !== "model.replied" && event?.type !== "model.failed") return Effect.sync(() => send(move))
    return Effect.map(
      orStop(() => charges.end(event.call, event.cost)),
      (warnings) => {
        send(move)
        warnings.forEach(report)
      }
    )
  }

  const ask = (move: Move) => {
    let envelope: Envelope | undefined
    const asked = Effect.async<Reply>((resume) => {
      const sent = envelopeOf(attempt, move, (reply) =>
        sent.withdrawn ? giveBack(move, reply) : resume(Effect.succeed(reply))
      )
      queue.offer((envelope = sent))
      return Effect.sync(() => (sent.withdrawn = true))
    })
    if (move._tag !== "Admit") return asked
    return charges.admit(move.draft, start, { ask: asked, wasAdmitted: () => envelope?.admitted === true }, report)
  }

  /** The last word before a call is sent. The process may have stalled since its admission, with no timer fired yet. */
  const heed = (move: Move, reply: Reply) => {
    if (reply._tag === "Stale") return untilStopped
    if (reply._tag !== "Admitted") return Effect.succeed(reply)
    return Effect.flatMap(lease.guard, (): Effect.Effect<Reply> => {
      if (clock.unsafeCurrentTimeMillis() < deadline) return Effect.succeed(reply)
      const retraction = retractionOf(move, reply)
      return Effect.as(retraction ? post(retraction) : Effect.void, { _tag: "Forbidden", ...pastDeadline(deadline) })
    })
  }

  return {
    abort,
    // A driver that stops waits for its attempts, so none may be able to wait for it regardless.
    ask: (move) => Effect.interruptible(orStop(() => Effect.flatMap(ask(move), (reply) => heed(move, reply)))),
    post,
    // Reading is the last wait before an attempt's work begins, so the lease is checked after it.
    bodies: (sequences) => orStop(() => Effect.zipLeft(bodies.read(sequences), lease.guard))
  }
}
