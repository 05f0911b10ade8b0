import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Reply } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { type InvalidInput, RequestRefused, RunFinished, type VersionMismatch } from "../domain/RunErrors.ts"
import { outcomeOf } from "../machine/Control.ts"
import type { State } from "../machine/State.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { toStored } from "../scheduler/Inbox.ts"
import * as Journal from "../services/Events.ts"
import { currentHead, until, type WaitError } from "./Waiting.ts"
import type { Driver, Scheduler } from "../scheduler/Scheduler.ts"
import { canWrite, type Program, takeOver } from "./Takeover.ts"
import { persist } from "../services/Outages.ts"

export type SendError = RequestRefused | RunFinished | InvalidInput | VersionMismatch | WaitError

export interface Sending {
  /** Drives the run on, if nobody else does. */
  readonly program: Program | undefined
  /** A fold that the sender already has. With it, a request that was answered before is recognised. */
  readonly state?: State | undefined
  /** The milliseconds to wait for the outcome. */
  readonly wait: number
}

/** `driver` is the one that the sender started, if it did. */
export interface Sent {
  readonly status: "accepted" | "queued"
  /** That of its `request.accepted`. */
  readonly sequence?: number | undefined
  readonly driver?: Driver | undefined
}

/** Gets a request to whoever drives the run, or becomes its driver, and gives the journaled outcome. */
export const send = Effect.fnUntraced(function* (
  scheduler: Scheduler,
  first: RunHead,
  request: Request,
  sending: Sending
): Effect.fn.Return<Sent, SendError> {
  const { store, timing } = scheduler
  const key = keyOf(first)
  const giveUpAt = (yield* Clock.currentTimeMillis) + sending.wait
  let { state } = sending
  let outcome = state?.control.outcomes.get(request.id)
  let read = state?.sequence ?? first.sequence
  let queued = false

  const conclude = (reply: Reply | undefined, driver?: Driver): Effect.Effect<Sent | undefined, RequestRefused> => {
    if (reply && "digest" in reply && (reply.digest ?? request.digest) !== request.digest)
      return new RequestRefused({ ...key, reason: "Its requestId was used for another request. Give each its own." })
    if (reply?._tag === "Refused") return new RequestRefused({ ...key, reason: reply.reason })
    return Effect.succeed(
      reply && { status: "accepted", sequence: "sequence" in reply ? reply.sequence : undefined, driver }
    )
  }

  const catchUp = (head: RunHead) =>
    Journal.scan(store, head, read, (event) => {
      read = event.sequence
      if ("requestId" in event && event.requestId === request.id) outcome = outcomeOf(event)
    })

  const drive = (head: RunHead) =>
    Effect.gen(function* () {
      // Once it is in the inbox, a refusal must be journaled, or the next driver would weigh the request again.
      const envelope = {
        _tag: "Command",
        command: request,
        vital: !queued,
        reply: (reply: Reply) => (outcome = reply)
      } as const
      const driver = yield* takeOver(scheduler, head, { program: sending.program, state, request: envelope })
      state = undefined
      yield* Effect.catchTag(driver.opened, "RunExists", Effect.die)
      // A driver without the bindings is about to leave, and the next sender should find the lease free.
      if (!sending.program) yield* driver.done
      return yield* conclude(outcome, driver)
    })

  const look = (head: RunHead): Effect.Effect<Sent | undefined, SendError> =>
    Effect.gen(function* () {
      if (!outcome)
        yield* persist(
          timing,
          Effect.suspend(() => catchUp(head))
        )
      if (outcome) return yield* conclude(outcome)
      if (isFinished(head.status)) return yield* new RunFinished({ ...key, status: head.status })
      const local = scheduler.driverOf(head)
      if (local) return yield* conclude(yield* local.submit(request))
      if (head.lease === null && canWrite(scheduler, head))
        return yield* drive(head).pipe(Effect.catchTags({ LeaseHeld: again, RunFinished: again }))
      if (!queued)
        queued = yield* persist(timing, store.send(head, toStored(request))).pipe(
          Effect.as(true),
          Effect.catchTag("RunFinished", () => Effect.succeed(false))
        )
      return queued && (yield* Clock.currentTimeMillis) >= giveUpAt ? { status: "queued" as const } : undefined
    })

  const again = () => Effect.suspend(() => Effect.flatMap(currentHead(scheduler, first), look))
  return yield* until(scheduler, first, look)
})

/** Asks the run's driver, wherever it is, to leave, and waits until it has. */
export const drain = Effect.fnUntraced(function* (
  scheduler: Scheduler,
  run: RunRef
): Effect.fn.Return<void, WaitError> {
  const local = scheduler.driverOf(run)
  local?.drain()
  if (local) return yield* Effect.asVoid(local.done)
  const { lease } = yield* currentHead(scheduler, run)
  if (lease === null) return
  const request = toStored({ _tag: "Drain", id: `drain-${lease.token}`, lease: lease.token })
  yield* Effect.catchTag(
    persist(scheduler.timing, scheduler.store.send(run, request)),
    "RunFinished",
    () => Effect.void
  )
  yield* until(scheduler, run, (head) => Effect.succeed(head.lease?.token === lease.token ? undefined : head))
})
