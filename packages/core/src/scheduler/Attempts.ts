import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as FiberId from "effect/FiberId"
import * as FiberMap from "effect/FiberMap"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import * as Iterable from "effect/Iterable"
import * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { run as runAttempt } from "../attempt/Attempt.ts"
import { callNow, type Endings } from "../attempt/FastPath.ts"
import { codeOf, type Slots, type TaskRunner } from "../attempt/TaskRunner.ts"
import type { Definition } from "../definition/Definition.ts"
import { Timing } from "../definition/Timing.ts"
import type { Attempt } from "../domain/Attempt.ts"
import type { RunRef } from "../domain/Run.ts"
import { Abort } from "../runtime/Abort.ts"
import { CurrentRun } from "../runtime/CurrentRun.ts"
import { type Lent, portsOf } from "./LocalPort.ts"

/** A fast path, for the `updateRefs` of a fork. `annotateLogs` would keep its frames for as long as the attempt lives. */
const annotatedWith = (taskId: string) => (refs: FiberRefs.FiberRefs, fiberId: FiberId.Runtime) => {
  const fiberRef = FiberRef.currentLogAnnotations
  const value = HashMap.set(FiberRefs.getOrDefault(refs, fiberRef), "taskId", taskId)
  return FiberRefs.updateAs(refs, { fiberId, fiberRef, value })
}

interface Place {
  readonly taskId: string
  readonly abort: Abort
  toFiber: (() => void) | undefined
}

/** Starts a driver's attempts wherever its runner puts them, and keeps their fibers in the scope of its `runtime`. */
export const attemptsOf = (
  run: RunRef,
  definition: Definition,
  runner: TaskRunner,
  lent: Lent,
  runtime: Runtime.Runtime<Scope.Scope>,
  ofLayer: Context.Context<never>
) => {
  const { bodies, charges, lease, queue, tickets } = lent
  const [{ abortGrace }, frames] = [Context.get(runtime.context, Timing), Context.get(runtime.context, CurrentRun)]
  const runHere: Slots["run"] = (attempt, port) => runAttempt(definition, attempt, port)
  const atHand = (sequences: ReadonlyArray<number>) => (lease.hasLapsed ? undefined : bodies.atHand(sequences))

  const { portOf, send } = portsOf(lent)

  let live: FiberMap.FiberMap<Place> | undefined
  const fibers = () => [...(live ?? [])]
  /** Those that wait for a promise with no fiber, and what gives each one. */
  const loose = new Set<Place>()
  const isBusy = () => loose.size > 0 || !Iterable.isEmpty(live ?? [])
  // Users' code gets the layer's own services, and none of the driver's.
  const ofRun = Context.pick(CurrentRun, ParentSpan)<any>
  let users: Runtime.Runtime<never> | undefined
  let isAbandoned = false

  const lose = (attempt: Attempt) => {
    if (isAbandoned) return Effect.void
    const told = Effect.map(charges.endAll(attempt.taskId), () => send(attempt, { _tag: "Vanish" }))
    return Effect.catchAllCause(told, queue.fail)
  }

  const start = (slots: Slots, attempt: Attempt): void => {
    const abort = new Abort(abortGrace)
    const port = portOf(attempt, abort)
    tickets.secure(attempt)
    const place: Place = { taskId: attempt.taskId, abort, toFiber: undefined }
    // V8 keeps a deleted member alive until a full collection, and with it all that the attempt made.
    const leave = () => loose.delete(place) && (place.toFiber = undefined)
    const fork = (rest: Effect.Effect<void, unknown>) => {
      leave()
      live ??= Runtime.runSync(runtime, FiberMap.make<Place>())
      users ??= Runtime.make({
        ...runtime,
        context: Context.merge(ofLayer, ofRun(runtime.context as Context.Context<any>))
      })
      const work = Effect.onError(rest, () => lose(attempt))
      FiberMap.unsafeSet(live, place, Runtime.runFork(users, work, { updateRefs: annotatedWith(attempt.taskId) }))
    }
    const endings: Endings = {
      fork,
      complete: (move) => (leave(), send(attempt, move)),
      wait: (toFiber) => loose.add(Object.assign(place, { toFiber }))
    }
    if (slots.run !== runHere || !callNow(definition, attempt, port, atHand, frames, endings))
      fork(Effect.suspend(() => slots.run(attempt, port)))
  }

  /** Starts to stop one task's, or them all. Each tells the run when its finalizers are done. */
  const cancel = (reason: Error, only?: string, grace?: number): void => {
    for (const { taskId, toFiber } of loose) if (taskId === (only ?? taskId)) toFiber?.()
    for (const [{ abort, taskId }, fiber] of fibers()) {
      if (taskId !== (only ?? taskId)) continue
      fiber.unsafeInterruptAsFork(fiber.id())
      abort.abort(reason, grace)
    }
  }

  tickets.onLost = (taskId) => cancel(new Error("Its permit ran out before it could be renewed."), taskId, 0)

  /** Stops them all now, as a crash would: no promise is waited for, and the run is not told. It waits for their fibers. */
  const abandon = (reason?: Error): Effect.Effect<unknown> => {
    isAbandoned = true
    if (!isBusy()) return Effect.void
    cancel(reason ?? new Error("The run's driver stopped."), undefined, 0)
    return Fiber.awaitAll(fibers().map(([, fiber]) => fiber))
  }

  const open = runner.open({ run, code: codeOf(definition), changed: () => queue.offer({ _tag: "Slots" }), runHere })
  return { open, start, cancel, abandon, isBusy }
}
