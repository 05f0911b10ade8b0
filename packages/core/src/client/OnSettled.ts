import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import { Timing } from "../definition/Timing.ts"
import type { Confirmation } from "../domain/Command.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { TaskTimeout } from "../domain/TaskErrors.ts"
import { seedAt } from "../machine/Control.ts"
import { Abort } from "../runtime/Abort.ts"
import { invoke } from "../runtime/Handler.ts"
import { Owner } from "../scheduler/Owner.ts"
import * as Events from "../services/Events.ts"
import { toTaskError } from "../values/Thrown.ts"
import { foldAt, snapshotIfRoom } from "./Snapshots.ts"

/** Five tries, a second apart at first. */
const retries = Schedule.intersect(Schedule.exponential("1 second"), Schedule.recurs(4))

const timeout = 60_000

const late = () => new TaskTimeout({ message: "onSettled did not finish within a minute." })

/** Runs the definition's `onSettled` in its layer's context, and says how that went. */
export const notify = Effect.fnUntraced(function* (run: RunRef) {
  const { definition, fork } = yield* Owner
  const onSettled = definition?.options.onSettled
  if (!onSettled) return { event: { type: "run.notified" } } satisfies Confirmation
  const folded = yield* foldAt(yield* Events.headOf(run))
  const idempotencyKey = `settled_${seedAt(folded.state.control, Infinity) ?? run.uid}`
  const snapshot = yield* snapshotIfRoom(folded)
  const root = new Abort((yield* Timing).abortGrace)
  const once = root.within(timeout, late, (abort) =>
    Effect.flatMap(snapshot, (given) => invoke(() => onSettled(given, { idempotencyKey, signal: abort.signal }), abort))
  )
  const tried = Effect.annotateLogs(Effect.retry(once, retries), { ...keyOf(run) })
  const stop = (fiber: Fiber.Fiber<unknown, unknown>) =>
    Effect.suspend(() => (root.abort(new Error("The run's driver stopped."), 0), Fiber.interrupt(fiber)))
  const outcome = yield* Effect.acquireUseRelease(
    Effect.sync(() => fork(Effect.either(tried))),
    (fiber) => Effect.flatten(fiber.await),
    (fiber) => (fiber.unsafePoll() ? Effect.void : stop(fiber))
  )
  const secrets = Array.from(definition.agents.values(), ({ toolsContext }) => toolsContext)
  const error = outcome._tag === "Left" ? toTaskError(outcome.left, secrets) : undefined
  if (error) yield* Effect.logError(`onSettled failed five times, and is given up on: ${error.message}`)
  return { event: { type: "run.notified", error } } satisfies Confirmation
})
