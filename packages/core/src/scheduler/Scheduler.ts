import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import * as Layer from "effect/Layer"
import * as Mailbox from "effect/Mailbox"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import type { Reply } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { isFinished, keyOf, refOf, type RunKey, type RunRef } from "../domain/Run.ts"
import {
  DriverCrashed,
  type DriverError,
  type InvalidInput,
  type OpeningError,
  SwarmClosed
} from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import { CurrentRun, framesOf } from "../runtime/CurrentRun.ts"
import { traced } from "../runtime/Tracing.ts"
import { Bodies, type ReadBodies } from "../services/Bodies.ts"
import { Budgets } from "../services/Budgets.ts"
import { Journal } from "../services/Journal.ts"
import { Leases } from "../services/Leases.ts"
import { memoize } from "../values/Memoize.ts"
import { toTaskError } from "../values/Thrown.ts"
import { drive } from "./Driver.ts"
import { isDriverError, type Job } from "./Job.ts"
import { release } from "./Lease.ts"
import { Owner } from "./Owner.ts"
import { Queue, type Signal } from "./Queue.ts"
import { makeYield } from "./Yield.ts"

export type { Job }

/** A run's driver in this process, as callers see it. */
export interface Driver {
  readonly run: RunRef
  readonly token: string
  /** Ends when its first commit is durable, with the outcome of the job's `request`. */
  readonly opened: Effect.Effect<Reply | undefined, OpeningError>
  /** Its last fold, once the lease is released and every fiber has ended. It is nothing if the driver never opened. */
  readonly done: Effect.Effect<
    { readonly state: State; readonly read: ReadBodies<InvalidInput> } | undefined,
    DriverError
  >
  /** The same, or nothing as soon as the run's outcome is fixed, if the driver then stays to settle it. */
  readonly ended: Driver["done"]
  /** Waits until an event past this sequence is durable, or the driver has stopped. */
  readonly after: (sequence: number) => Effect.Effect<void>
  /** Gives the request's outcome, or nothing if the driver stops first. */
  readonly submit: (request: Request) => Effect.Effect<Reply | undefined>
  /** Whether its run only waits: for a timer, a request, a runner or another run. */
  readonly isWaiting: () => boolean
  /** Whether it only waits for permits, in handlers that it can't leave. */
  readonly isHeldUp: () => boolean
  /** Asks it to start nothing more and leave: `draining` within the grace period, and `parking` however long its steps take. */
  readonly leave: (when: "draining" | "parking") => void
  readonly isSchedule: boolean
}

/** Starts the drivers of this process, and knows them. */
export interface Scheduler {
  readonly start: (job: Job) => Effect.Effect<Driver, SwarmClosed, Owner>
  readonly driverOf: (run: RunRef) => Effect.Effect<Driver | undefined>
  /** Why the run's last driver here stopped, if it failed. */
  readonly failureOf: (
    run: RunRef
  ) => Effect.Effect<{ readonly token: string; readonly error: DriverError } | undefined>
}

export const Scheduler = Context.GenericTag<Scheduler>("@effect-swarm/core/Scheduler")

type Caller = Fiber.RuntimeFiber<unknown, unknown>
type Services = Journal | Leases | Budgets

const maxFailures = 1000

const errorIn = (run: RunKey, cause: Cause.Cause<OpeningError>) =>
  Option.getOrElse(
    Cause.failureOption(cause),
    () => new DriverCrashed({ ...keyOf(run), error: toTaskError(Cause.squash(cause)) })
  )

/** The layer's runtime, for one run. Of its caller, that keeps only the span and the log annotations. */
const runtimeFor = (run: RunRef, runtime: Runtime.Runtime<Services>, scope: Scope.Scope, caller: Caller) => {
  const ref = FiberRef.currentLogAnnotations
  const annotations = HashMap.mutate(FiberRefs.getOrDefault(runtime.fiberRefs, ref), (all) => {
    for (const [key, value] of caller.getFiberRef(ref)) if (key !== "taskId") HashMap.set(all, key, value)
    HashMap.set(HashMap.set(all, "scope", run.scope), "runId", run.runId)
  })
  const own = Context.add(Context.add(runtime.context, CurrentRun, framesOf(run.uid)), Scope.Scope, scope)
  const context = caller.currentSpan ? Context.add(own, ParentSpan, caller.currentSpan) : own
  return Runtime.setFiberRef(Runtime.make({ ...runtime, context }), ref, annotations)
}

const make = Effect.gen(function* () {
  const services = Context.pick(Journal, Leases, Budgets)(yield* Effect.context<Services>())
  const runtimeOf = memoize(({ runtime }: Owner) => Runtime.updateContext(runtime, Context.merge(services)))
  const yieldIfOverdue = makeYield()
  const drivers = new Map<string, Driver>()
  const failures = new Map<string, { readonly token: string; readonly error: DriverError }>()

  const retire = (driver: Driver, error: DriverError | undefined) => {
    const { uid } = driver.run
    if (drivers.get(uid) !== driver) return
    drivers.delete(uid)
    if (error) failures.set(uid, { token: driver.token, error })
    if (failures.size > maxFailures) failures.delete(failures.keys().next().value ?? uid)
  }

  const launch = (job: Job, queue: Queue, scope: Scope.CloseableScope, owner: Owner, caller: Caller) => {
    const { lease, run } = job

    const opened = Deferred.unsafeMake<Reply | undefined, OpeningError>(FiberId.none)
    const done = Deferred.unsafeMake<Effect.Effect.Success<Driver["done"]>, DriverError>(FiberId.none)
    const ended = Deferred.unsafeMake<Effect.Effect.Success<Driver["done"]>, DriverError>(FiberId.none)
    const state = job.state ?? Machine.initial(run.runId, owner.facets)
    const bodies = new Bodies(Context.get(services, Journal), run)
    let next: Effect.Latch | undefined
    let durable = 0
    const committed = (sequence: number) => {
      durable = sequence
      if (!queue.isReadingInbox) Deferred.unsafeDone(opened, Effect.succeed(queue.outcome))
      if (isFinished(state.control.status) && !state.control.isSettled)
        Deferred.unsafeDone(ended, Effect.succeed(undefined))
      next?.unsafeOpen()
      next = undefined
    }
    const driver: Driver = {
      run,
      token: lease.token,
      opened,
      done,
      ended,
      after: (sequence) =>
        Effect.suspend(() =>
          durable > sequence
            ? Effect.void
            : Effect.zipRight((next ??= Effect.unsafeMakeLatch()).await, driver.after(sequence))
        ),
      submit: (command) =>
        Effect.raceFirst(
          Effect.async<Reply>((resume) =>
            queue.offer({ _tag: "Command", command, reply: (reply) => resume(Effect.succeed(reply)) })
          ),
          Effect.as(Effect.exit(done), undefined)
        ),
      isWaiting: () => durable > 0 && (queue.isWaiting(state) || queue.isResting(state, state.control.updatedAt)),
      isHeldUp: () => queue.isHeldUp(state),
      leave: (when) => queue.offer({ _tag: when === "draining" ? "Drain" : "Park" }),
      isSchedule: job.head?.kind === "schedule"
    }
    const drain = Effect.suspend(() => Effect.as(Effect.exit(done), driver.leave("draining")))
    drivers.set(run.uid, driver)
    failures.delete(run.uid)
    owner.drains.add(drain)

    const { definition } = owner
    const shared = { queue, state, bodies, committed, yieldIfOverdue }
    const driving = Effect.onExit(drive(job, owner, shared), (exit) => Scope.close(scope, exit))
    const span = () => ({ attributes: { "swarm.scope": run.scope, "swarm.run.id": run.runId } })
    const inSpan =
      definition && job.mode !== "apply" ? traced(definition, `run ${definition.name}`, span)(driving) : driving
    const logged = Effect.catchAllCause(inSpan, (cause) => {
      const error = errorIn(run, cause)
      return Effect.as(isDriverError(error) ? Effect.logError(error.message) : Effect.void, error)
    })
    const runtime = runtimeFor(run, runtimeOf(owner), scope, caller)
    Runtime.runFork(runtime, logged).addObserver((exit) => {
      const error = Exit.isSuccess(exit) ? (exit.value ?? undefined) : errorIn(run, exit.cause)
      const failure = error && isDriverError(error) ? error : undefined
      owner.drains.delete(drain)
      retire(driver, failure)
      job.trial?.end()
      if (error) Deferred.unsafeDone(opened, Effect.fail(error))
      const left = failure
        ? Effect.fail(failure)
        : Effect.succeed(error ? undefined : { state, read: bodies.readWithin })
      for (const each of [done, ended]) Deferred.unsafeDone(each, left)
      Deferred.unsafeDone(opened, Effect.succeed(queue.outcome))
      committed(Infinity)
    })
    return driver
  }

  const start = (job: Job) =>
    Effect.flatMap(Mailbox.make<Signal>(), (mailbox) =>
      Effect.flatMap(Scope.make(), (scope) =>
        Effect.withFiberRuntime<Driver, SwarmClosed, Owner>((caller) => {
          const [owner, run] = [Context.unsafeGet(caller.currentContext, Owner), refOf(job.run)]
          if (!owner.isClosed())
            return Effect.succeed(launch({ ...job, run }, new Queue(job, mailbox), scope, owner, caller))
          return Effect.zipRight(Effect.provide(release(job), services), new SwarmClosed(keyOf(run)))
        })
      )
    )

  return Scheduler.of({
    start,
    driverOf: ({ uid }) => Effect.sync(() => drivers.get(uid)),
    failureOf: ({ uid }) => Effect.sync(() => failures.get(uid))
  })
})

export const layer: Layer.Layer<Scheduler, never, Services> = Layer.effect(Scheduler, make)
