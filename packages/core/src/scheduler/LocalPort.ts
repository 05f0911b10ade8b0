import * as Effect from "effect/Effect"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move, Reply, Report } from "../domain/Command.ts"
import { nothing } from "../domain/Usage.ts"
import { sharedBudgets, withSurcharge } from "../machine/Admission.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { Port } from "../runtime/AttemptPort.ts"
import type { Budgets } from "./Charges.ts"
import type { DriverError, Envelope } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"
import { persist } from "../services/Outages.ts"

const untilStopped = Effect.interruptible(Effect.never)

/** The move that frees the reservation of a model call whose sender was interrupted before it heard this reply. */
export const retractionOf = (move: Move, reply: Reply): Move | undefined => {
  if (reply._tag !== "Admitted" || move._tag !== "Admit" || move.draft.event.type !== "model.called") return undefined
  const { taskId, thread } = move.draft.event
  const error = { _tag: "Error", message: "The call was interrupted before it was sent." }
  const event = { type: "model.failed", taskId, thread, call: reply.sequence, error, cost: nothing } as const
  return { _tag: "Report", draft: { event } }
}

/** The driver's end of one attempt's port. */
export const portOf = (
  tenure: Tenure,
  budgets: Budgets | undefined,
  { start, taskId }: Attempt,
  abort: Abort
): Port => {
  const { bodies, lease, state, timing } = tenure
  const { signal } = tenure.agenda
  const envelopeOf = (move: Move, reply?: Envelope["reply"]): Envelope => ({
    _tag: "Command",
    command: { _tag: "Attempt", taskId, start, move },
    reply
  })
  const send = (move: Move) => signal(envelopeOf(move))
  const report = (draft: Report) => send({ _tag: "Report", draft })

  /** A failure of the store is the driver's, never the task's. */
  const orStop = <A>(effect: Effect.Effect<A, DriverError>) =>
    Effect.catchAll(effect, (error) =>
      Effect.zipRight(
        Effect.sync(() => signal({ _tag: "Failure", error })),
        untilStopped
      )
    )

  const giveBack = (move: Move, reply: Reply) => {
    const retraction = retractionOf(move, reply)
    if (retraction) send(retraction)
  }

  const ask = (move: Move, onSent?: (envelope: Envelope) => void) =>
    Effect.async<Reply>((resume) => {
      const envelope = envelopeOf(move, (reply) =>
        envelope.withdrawn ? giveBack(move, reply) : resume(Effect.succeed(reply))
      )
      onSent?.(envelope)
      signal(envelope)
      return Effect.sync(() => (envelope.withdrawn = true))
    })

  const admit = (move: Move) => {
    if (!budgets || move._tag !== "Admit" || state.control.rules.admission.length === 0) return ask(move)
    let sent: Envelope | undefined
    const question = { ask: ask(move, (envelope) => (sent = envelope)), wasAdmitted: () => sent?.admitted === true }
    return budgets.admit(sharedBudgets(state), withSurcharge(state, move.draft), question, report)
  }

  const heed = (reply: Reply) => {
    if (reply._tag === "Stale") return untilStopped
    return reply._tag === "Admitted" ? lease.guard : Effect.void
  }

  return {
    abort,
    // A driver that stops waits for its attempts, so none may be able to wait for it regardless.
    ask: (move) => Effect.suspend(() => admit(move)).pipe(Effect.tap(heed), orStop, Effect.interruptible),
    post: (move) => {
      if (move._tag === "Complete") return Effect.succeed(send(move))
      const event = move._tag === "Report" ? move.draft.event : undefined
      const endsCall = event?.type === "model.replied" || event?.type === "model.failed"
      if (!budgets || !endsCall) return Effect.sync(() => send(move))
      return Effect.map(orStop(budgets.settle(event.call, event.cost)), (warnings) => {
        send(move)
        warnings.forEach(report)
      })
    },
    // Reading is the last wait before an attempt's work begins, so the lease is checked after it.
    bodies: (sequences) => {
      const kept = lease.hasLapsed ? undefined : bodies.atHand(sequences)
      return kept ? Effect.succeed(kept) : orStop(Effect.zipLeft(persist(timing, bodies.read(sequences)), lease.guard))
    }
  }
}
