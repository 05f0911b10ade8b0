import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as HashMap from "effect/HashMap"
import * as Layer from "effect/Layer"
import * as Mailbox from "effect/Mailbox"
import * as Option from "effect/Option"
import { ParentSpan } from "effect/Tracer"
import type { Reply } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { keyOf, refOf, type RunKey, type RunRef } from "../domain/Run.ts"
import { DriverCrashed, type DriverError, type OpeningError, SwarmClosed } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import { CurrentRun, framesOf } from "../runtime/CurrentRun.ts"
import { traced } from "../runtime/Tracing.ts"
import { Bodies, type ReadBodies } from "../services/Bodies.ts"
import { Budgets } from "../services/Budgets.ts"
import { Journal } from "../services/Journal.ts"
import { Leases } from "../services/Leases.ts"
import { toTaskError } from "../values/Thrown.ts"
import { drive } from "./Driver.ts"
import { isDriverError, type Job } from "./Job.ts"
import { release } from "./Lease.ts"
import { Owner } from "./Owner.ts"
import { Queue } from "./Queue.ts"
import type { Signal } from "./Signal.ts"
import { makeYield } from "./Yield.ts"

export type { Job }

/** A run's driver in this process, as callers see it. */
export interface Driver {
  readonly run: RunRef
  readonly token: string
  /** Ends when its first commit is durable, with the outcome of the job's `request`. */
  readonly opened: Effect.Effect<Reply | undefined, OpeningError>
  /** Its last fold, once the lease is released and every fiber has ended. It is nothing if the driver never opened. */
  readonly done: Effect.Effect<{ readonly state: State; readonly read: ReadBodies } | undefined, DriverError>
  /** Waits until an event past this sequence is durable, or the driver has stopped. */
  readonly after: (sequence: number) => Effect.Effect<void>
  /** Gives the request's outcome, or nothing if the driver stops first. */
  readonly submit: (request: Request) => Effect.Effect<Reply | undefined>
  /** Whether its run only waits: for a timer, a request, a runner or another run. */
  readonly isWaiting: () => boolean
  /** Asks it to leave: `draining` within the grace period, and `waiting` as soon as the run only waits. */
  readonly leave: (when: "draining" | "waiting") => void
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

const maxFailures = 1000

const errorIn = (run: RunKey, cause: Cause.Cause<OpeningError>) =>
  Option.getOrElse(
    Cause.failureOption(cause),
    () => new DriverCrashed({ ...keyOf(run), error: toTaskError(Cause.squash(cause)) })
  )

/** Of its caller, a run keeps only the span and the log annotations. */
const asPartOf = Effect.fnUntraced(function* ({ mode, run }: Job, { definition }: Owner) {
  const parent = Option.getOrUndefined(yield* Effect.serviceOption(ParentSpan))
  const annotations = { ...Object.fromEntries(HashMap.remove(yield* Effect.logAnnotations, "taskId")), ...keyOf(run) }
  const current = Context.make(CurrentRun, framesOf(run.uid))
  const attributes = { "swarm.scope": run.scope, "swarm.run.id": run.runId }
  return <A, E>(work: Effect.Effect<A, E>) =>
    (definition && mode !== "apply"
      ? traced(definition, `run ${definition.name}`, () => ({ attributes }))(work)
      : work
    ).pipe(
      Effect.provide(parent ? Context.add(current, ParentSpan, parent) : current),
      Effect.annotateLogs(annotations)
    )
})

const make = Effect.gen(function* () {
  const services = Context.pick(Journal, Leases, Budgets)(yield* Effect.context<Journal | Leases | Budgets>())
  const yieldIfOverdue = yield* makeYield
  const drivers = new Map<string, Driver>()
  const failures = new Map<string, { readonly token: string; readonly error: DriverError }>()

  const retire = (driver: Driver, error: DriverError | undefined) => {
    const { uid } = driver.run
    if (drivers.get(uid) !== driver) return
    drivers.delete(uid)
    if (error) failures.set(uid, { token: driver.token, error })
    if (failures.size > maxFailures) failures.delete(failures.keys().next().value ?? uid)
  }

  const start = Effect.fnUntraced(function* (given: Job) {
    const job = { ...given, run: refOf(given.run) }
    const { lease, run } = job
    const owner = yield* Owner
    const inRun = yield* asPartOf(job, owner)
    const queue = new Queue(job, yield* Mailbox.make<Signal>())
    const opened = yield* Deferred.make<Reply | undefined, OpeningError>()
    const done = yield* Deferred.make<Effect.Effect.Success<Driver["done"]>, DriverError>()
    if (owner.isClosed()) {
      yield* Effect.provide(release(job), services)
      return yield* new SwarmClosed(keyOf(run))
    }
    const state = job.state ?? Machine.initial(run.runId, owner.facets)
    const bodies = new Bodies(Context.get(services, Journal), run)
    let next: Effect.Latch | undefined
    let durable = 0
    const committed = (sequence: number) => {
      durable = sequence
      Deferred.unsafeDone(opened, Effect.succeed(queue.outcome))
      next?.unsafeOpen()
      next = undefined
    }
    const driver: Driver = {
      run,
      token: lease.token,
      opened,
      done,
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
      isWaiting: () => durable > 0 && queue.isWaiting(state),
      leave: (when) => queue.offer({ _tag: when === "draining" ? "Drain" : "Park" })
    }
    const drain = Effect.suspend(() => Effect.as(Effect.exit(done), driver.leave("draining")))
    drivers.set(run.uid, driver)
    failures.delete(run.uid)
    owner.drains.add(drain)

    const driving = Effect.flatMap(Effect.runtime<never>(), (runtime) =>
      Effect.provide(
        Effect.scoped(drive(job, owner, { queue, state, bodies, runtime, committed, yieldIfOverdue })),
        services
      )
    )
    const logged = Effect.catchAllCause(driving, (cause) => {
      const error = errorIn(run, cause)
      return Effect.zipRight(isDriverError(error) ? Effect.logError(error.message) : Effect.void, Effect.fail(error))
    })
    owner.fork(Effect.exit(inRun(logged))).addObserver((ended) => {
      const exit = Exit.flatten(ended)
      const error = Exit.isFailure(exit) ? errorIn(run, exit.cause) : undefined
      const failure = error && isDriverError(error) ? error : undefined
      owner.drains.delete(drain)
      retire(driver, failure)
      if (error) Deferred.unsafeDone(opened, Effect.fail(error))
      Deferred.unsafeDone(
        done,
        failure ? Effect.fail(failure) : Effect.succeed(error ? undefined : { state, read: bodies.read })
      )
      committed(Infinity)
    })
    return driver
  }, Effect.uninterruptible)

  return Scheduler.of({
    start,
    driverOf: ({ uid }) => Effect.sync(() => drivers.get(uid)),
    failureOf: ({ uid }) => Effect.sync(() => failures.get(uid))
  })
})

export const layer: Layer.Layer<Scheduler, never, Journal | Leases | Budgets> = Layer.effect(Scheduler, make)
