import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Reply } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { RequestRefused, RunFinished, type SendError } from "../domain/RunErrors.ts"
import { outcomeOf } from "../machine/Control.ts"
import type { State } from "../machine/State.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { ensureOpen } from "../scheduler/Owner.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import * as Events from "../services/Events.ts"
import { consult } from "../services/Folds.ts"
import { Journal } from "../services/Journal.ts"
import * as Arguments from "./Arguments.ts"
import type { DrainError, Outcome, Sender } from "./RunsTypes.ts"
import type { Services } from "./Services.ts"
import { foldAt } from "./Snapshots.ts"
import { canWrite, standBy, takeOver } from "./Takeover.ts"
import { driverOf, endOf, until } from "./Waiting.ts"

export interface Delivery {
  /** How to take the run, if nobody drives it. */
  readonly mode: "apply" | "drive"
  /** A fold that the sender already has. With it, a request that was answered before is recognised. */
  readonly state?: State | undefined
  /** The milliseconds to wait for the outcome. */
  readonly wait: number
}

export interface Sent extends Outcome {
  /** That of its `request.accepted`. */
  readonly sequence?: number | undefined
  /** The one that the sender started, if it did. */
  readonly driver?: Driver | undefined
}

/** What its sender is told. */
export const shown = ({ status, unchanged }: Sent): Outcome => ({ status, ...(unchanged && { unchanged }) })

const earlierOutcome = (run: RunRef, state: State, { id }: Request) =>
  consult(run, state, () => state.control.outcomes.get(id))

/** Puts a request in the inbox, and says whether the run could still take it. */
const enqueue = (run: RunRef, request: Request) =>
  Effect.flatMap(Journal, (journal) => journal.send(run, { id: request.id, data: JSON.stringify(request) })).pipe(
    Effect.as(true),
    Effect.catchTag("RunFinished", () => Effect.succeed(false))
  )

/** Gets a request to whoever drives the run, or becomes its driver, and gives the journaled outcome. */
export const send = Effect.fnUntraced(function* (
  first: RunHead,
  request: Request,
  { mode, state, wait }: Delivery
): Effect.fn.Return<Sent, SendError, Services> {
  const key = keyOf(first)
  const giveUpAt = (yield* Clock.currentTimeMillis) + wait
  let outcome = state && (yield* earlierOutcome(first, state, request))
  let read = state?.sequence ?? first.sequence
  let isQueued = false

  const conclude = (reply: Reply | undefined, driver?: Driver): Effect.Effect<Sent | undefined, RequestRefused> => {
    if (reply && "digest" in reply && (reply.digest ?? request.digest) !== request.digest)
      return new RequestRefused({ ...key, reason: Arguments.reusedId })
    if (reply?._tag === "Refused") return new RequestRefused({ ...key, reason: reply.reason })
    if (!reply || reply._tag === "Stale") return Effect.succeed(undefined)
    const { sequence, unchanged } = reply._tag === "Accepted" ? reply : {}
    return Effect.succeed({ status: "accepted", ...(unchanged && { unchanged }), sequence, driver })
  }

  const drive = Effect.fnUntraced(function* (head: RunHead) {
    const driver = yield* takeOver(head, { mode, state, request, isQueued })
    state = undefined
    const reply = yield* Effect.catchTag(driver.opened, "RunExists", Effect.die)
    // A driver that starts nothing is about to leave, and the next sender should find the lease free.
    if (mode === "apply") yield* driver.ended
    return yield* conclude(reply, driver)
  })

  const look = Effect.fnUntraced(function* (head: RunHead): Effect.fn.Return<Sent | undefined, SendError, Services> {
    yield* Events.scan(head, outcome ? head.sequence : read, (event) => {
      read = event.sequence
      if ("requestId" in event && event.requestId === request.id) outcome = outcomeOf(event)
    })
    if (outcome) return yield* conclude(outcome)
    if (isFinished(head.status)) return yield* new RunFinished({ ...key, status: head.status })
    const local = yield* driverOf(head)
    if (local) return yield* conclude(yield* local.submit(request))
    if (head.lease === null && (yield* canWrite(head)))
      return yield* Effect.catchTags(drive(head), { LeaseHeld: again, RunFinished: again })
    isQueued ||= yield* enqueue(head, request)
    return isQueued && (yield* Clock.currentTimeMillis) >= giveUpAt ? { status: "queued" } : undefined
  })

  const again = () => Effect.flatMap(Events.headOf(first), look)

  yield* ensureOpen(first)
  return (yield* look(first)) ?? (yield* until(first, look))
})

/** Sends a request without starting any work, so the code that the run was started with doesn't matter. */
export const apply = (head: RunHead, request: Request, delivery: Omit<Delivery, "mode">) =>
  Effect.catchTag(send(head, request, { ...delivery, mode: "apply" }), "VersionMismatch", Effect.die)

/** Asks the run's driver, wherever it is, to leave, and waits until it has. */
export const drain = Effect.fnUntraced(function* (
  run: RunRef,
  given?: Sender
): Effect.fn.Return<void, DrainError, Services> {
  const sender = given && (yield* Arguments.sender(given))
  const local = sender ? undefined : yield* driverOf(run)
  local?.leave("draining")
  if (local) return void (yield* local.done)
  const first = yield* Events.headOf(run)
  if (first.lease === null) return
  const { token } = first.lease
  if (sender) {
    const request = Arguments.signed({ _tag: "Drain", lease: token }, sender)
    const { state } = yield* foldAt(first)
    const isRepeat = (yield* earlierOutcome(first, state, request)) !== undefined
    yield* Effect.catchTag(apply(first, request, { state, wait: 0 }), "RunFinished", () => Effect.void)
    // The lease may by now be a successor's, which the first request did not name.
    if (isRepeat) return
  } else yield* enqueue(run, { _tag: "Drain", id: `drain-${token}`, lease: token })
  yield* until(run, (head) => Effect.succeed(head.lease?.token === token ? undefined : head))
})

/** Cancelling starts nothing, so it needs no bindings. */
export const cancel = Effect.fnUntraced(function* (head: RunHead, sender: Sender, delivery: Omit<Delivery, "mode">) {
  const request = Arguments.signed({ _tag: "Cancel" }, sender)
  const [took, sent] = yield* Effect.timed(apply(head, request, delivery))
  if (sent.status === "queued") return shown(sent)
  // If the run's driver dies before its attempts have stopped, this process finishes the cancellation.
  const finished = Effect.flatMap(
    standBy(head, "apply", (latest) => isFinished(latest.status)),
    endOf
  )
  yield* Effect.timeoutOption(finished, Duration.subtract(delivery.wait, took))
  return shown(sent)
})
