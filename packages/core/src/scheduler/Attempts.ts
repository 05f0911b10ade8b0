import * as Effect from "effect/Effect"
import type * as FiberId from "effect/FiberId"
import * as FiberMap from "effect/FiberMap"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import * as Iterable from "effect/Iterable"
import * as Runtime from "effect/Runtime"
import type { Slots } from "../attempt/TaskRunner.ts"
import { Timing } from "../definition/Timing.ts"
import type { Attempt } from "../domain/Attempt.ts"
import { Abort } from "../runtime/Abort.ts"
import { type Lent, portOf } from "./LocalPort.ts"

/** For the `updateRefs` of a fork, which costs far less than `annotateLogs` does. */
const annotatedWith = (taskId: string) => (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime) => {
  const fiberRef = FiberRef.currentLogAnnotations
  const value = HashMap.set(FiberRefs.getOrDefault(refs, fiberRef), "taskId", taskId)
  return FiberRefs.updateAs(refs, { fiberId, fiberRef, value })
}

/** The fibers of one driver's attempts, which run in `runtime` and end with the scope. */
export const attemptsOf = Effect.fnUntraced(function* (lent: Lent, runtime: Runtime.Runtime<never>) {
  const { charges, queue } = lent
  const { abortGrace } = yield* Timing
  const live = yield* FiberMap.make<Abort, void, unknown>()
  let isAbandoned = false

  const start = (attempt: Attempt, slots: Slots): void => {
    const { start, taskId } = attempt
    const abort = new Abort(abortGrace)
    const vanish = () =>
      queue.offer({ _tag: "Command", command: { _tag: "Attempt", taskId, start, move: { _tag: "Vanish" } } })
    const work = Effect.onError(
      Effect.suspend(() => slots.run(attempt, portOf(lent, attempt, abort))),
      () => (isAbandoned ? Effect.void : Effect.catchAllCause(Effect.map(charges.endAll(taskId), vanish), queue.fail))
    )
    FiberMap.unsafeSet(live, abort, Runtime.runFork(runtime, work, { updateRefs: annotatedWith(taskId) }))
  }

  /** Starts to stop them all. Each tells the run when its finalizers are done. */
  const cancel = (reason: Error, grace?: number): void => {
    for (const [abort, fiber] of live) {
      fiber.unsafeInterruptAsFork(fiber.id())
      abort.abort(reason, grace)
    }
  }

  const isBusy = () => !Iterable.isEmpty(live)

  /** Stops them all now, as a crash would: no promise is waited for, and the run is not told. It waits for their fibers. */
  const abandon = (reason?: Error): Effect.Effect<void> =>
    Effect.suspend(() => {
      isAbandoned = true
      if (!isBusy()) return Effect.void
      cancel(reason ?? new Error("The run's driver stopped."), 0)
      return FiberMap.clear(live)
    })

  yield* Effect.addFinalizer(() => abandon())
  return { start, cancel, abandon, isBusy }
})
