import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import type { Reply } from "../domain/Command.ts"
import type { Request } from "../domain/Request.ts"
import { keyOf, refOf, type RunRef } from "../domain/Run.ts"
import { SwarmClosed } from "../domain/RunErrors.ts"
import type { Facet } from "../machine/Facets.ts"
import * as Machine from "../machine/Machine.ts"
import { BudgetStore } from "../ports/BudgetStore.ts"
import { type Lease as Terms, SwarmStore } from "../ports/SwarmStore.ts"
import * as Watchers from "../ports/Watchers.ts"
import { TaskRunner } from "../attempt/TaskRunner.ts"
import { traced } from "../runtime/Execution.ts"
import { Agenda } from "./Queue.ts"
import { Bodies } from "../services/Bodies.ts"
import { drive } from "./Driver.ts"
import { workingFor } from "./Labels.ts"
import { Lease } from "./Lease.ts"
import type { DriverError, OpeningError } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"
import { Timers } from "../services/Timeouts.ts"
import type { Timing } from "../services/Outages.ts"

/** A driver in this process, as callers see it. */
export interface Driver {
  readonly run: RunRef
  readonly token: string
  readonly bodies: Bodies
  /** Ends when the first round is durable. */
  readonly opened: Effect.Effect<void, OpeningError>
  /** The final state, once the lease is released and every fiber has ended. It is nothing if the driver never opened. */
  readonly done: Effect.Effect<Machine.State | undefined, DriverError>
  /** Gives the request's outcome, or nothing if the driver stops first. */
  readonly submit: (request: Request) => Effect.Effect<Reply | undefined>
  readonly drain: () => void
}

export interface Launch extends Pick<Tenure, "run" | "head" | "bench" | "opening" | "parks" | "inherit"> {
  readonly terms: Terms
  /** When the request that got the lease was sent. */
  readonly sentAt: number
  /** A fold that the caller already has, and hands over. */
  readonly state?: Machine.State | undefined
}

export interface Failure {
  readonly token: string
  readonly error: DriverError
}

/** Owns the drivers of one layer. They run in its scope and context, never in a caller's. */
export interface Scheduler {
  readonly store: SwarmStore
  readonly budgetStore: BudgetStore | undefined
  readonly timing: Timing
  /** The added facets that this layer can read and write. */
  readonly facets: ReadonlyArray<Facet>
  readonly launch: (launch: Launch) => Effect.Effect<Driver, SwarmClosed>
  readonly driverOf: (run: RunRef) => Driver | undefined
  /** Why the run's last driver here stopped, if it failed. */
  readonly failureOf: (run: RunRef) => Failure | undefined
  readonly ensureOpen: (run: RunRef) => Effect.Effect<void, SwarmClosed>
  readonly isClosed: () => boolean
  /** Gives an effect that waits until the run may have changed since the last such wait. */
  readonly changes: (run: RunRef) => Effect.Effect<Effect.Effect<void>, never, Scope.Scope>
  /** Starts an effect that may run until the layer closes. Waiting for it gives nothing if it was cut short. */
  readonly background: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A | undefined, E>
  /** Drains every driver. The layer does this as it closes. */
  readonly close: Effect.Effect<void>
}

const maxFailures = 1000

const isDriverError = (error: OpeningError): error is DriverError =>
  !["RunExists", "RequestRefused", "InvalidInput", "VersionMismatch"].includes(error._tag)

export const make = Effect.fnUntraced(function* (
  timing: Timing,
  facets: ReadonlyArray<Facet> = []
): Effect.fn.Return<Scheduler, never, SwarmStore | Scope.Scope> {
  const store = yield* SwarmStore
  const budgetStore = Option.getOrUndefined(yield* Effect.serviceOption(BudgetStore))
  const taskRunner = Option.getOrUndefined(yield* Effect.serviceOption(TaskRunner))
  const fork = yield* FiberSet.makeRuntime<never>()
  const timers = yield* Timers.make
  const all = new Set<Driver>()
  const latest = new Map<string, Driver>()
  const failures = new Map<string, Failure>()
  const watchers = Watchers.make()
  let closed = false

  const retire = (driver: Driver, failure: DriverError | undefined) => {
    const { uid } = driver.run
    all.delete(driver)
    if (latest.get(uid) !== driver) return
    latest.delete(uid)
    if (failure) failures.set(uid, { token: driver.token, error: failure })
    if (failures.size > maxFailures) failures.delete(failures.keys().next().value ?? uid)
    watchers.notify(uid, "commit")
  }

  const launch: Scheduler["launch"] = ({ sentAt, terms, ...given }) =>
    Effect.contextWithEffect((context: Context.Context<never>): Effect.Effect<Driver, SwarmClosed> => {
      const run = refOf(given.run)
      const lease = new Lease(store, timers, run, terms, sentAt)
      const agenda = new Agenda(run, terms.token, given.bench !== undefined)
      const opened = Deferred.unsafeMake<void, OpeningError>(FiberId.none)
      const done = Deferred.unsafeMake<Machine.State | undefined, DriverError>(FiberId.none)
      const caller = Option.getOrUndefined(Context.getOption(context, ParentSpan))
      if (closed) return Effect.zipRight(lease.release, new SwarmClosed(keyOf(run)))

      const state = given.state ?? Machine.initial(run.runId, facets)
      const bodies = new Bodies(store, run)
      const onRound = () => {
        Deferred.unsafeDone(opened, Effect.void)
        watchers.notify(run.uid, "commit")
      }
      const driver: Driver = {
        run,
        token: terms.token,
        bodies,
        opened,
        done,
        drain: () => agenda.signal({ _tag: "Drain" }),
        submit: (command) =>
          Effect.raceFirst(
            Effect.async<Reply>((resume) =>
              agenda.signal({ _tag: "Command", command, reply: (reply) => resume(Effect.succeed(reply)) })
            ),
            Effect.as(Effect.exit(done), undefined)
          )
      }
      all.add(driver)
      latest.set(run.uid, driver)
      failures.delete(run.uid)

      const attributes = { "swarm.scope": run.scope, "swarm.run.id": run.runId }
      const work = Effect.scoped(
        drive({ ...given, store, budgetStore, taskRunner, timing, timers, run, state, lease, agenda, bodies, onRound })
      )
      const inSpan = given.bench
        ? traced(given.bench, `run ${given.bench.name}`, () => ({ attributes, parent: caller }))(work)
        : work
      const conclude = (exit: Exit.Exit<void, OpeningError>) => {
        const error = Exit.isFailure(exit) ? Option.getOrUndefined(Cause.failureOption(exit.cause)) : undefined
        const failure = error && isDriverError(error) ? error : undefined
        retire(driver, failure)
        Deferred.unsafeDone(opened, exit)
        Deferred.unsafeDone(
          done,
          failure ? Exit.fail(failure) : error ? Exit.succeed(undefined) : Effect.as(Effect.orDie(exit), state)
        )
      }
      const fiber = fork(Effect.exit(Effect.interruptible(inSpan)), { updateRefs: workingFor(run) })
      fiber.addObserver((exit) => conclude(Exit.flatten(exit)))
      return Effect.succeed(driver)
    })

  const changes: Scheduler["changes"] = (run) =>
    Effect.gen(function* () {
      const changed = Effect.unsafeMakeLatch()
      const notify = () => changed.unsafeOpen()
      const scope = yield* Effect.scope
      yield* watchers.watch(run, "commit", notify)
      let subscribed = false
      let cancelPoll: (() => void) | undefined
      yield* Scope.addFinalizer(
        scope,
        Effect.sync(() => cancelPoll?.())
      )
      const wait = Effect.suspend(() => {
        cancelPoll?.()
        cancelPoll = timers.after(timing.pollInterval, notify)
        return Effect.map(changed.await, () => changed.unsafeClose())
      })
      return Effect.suspend(() => {
        if (subscribed || latest.has(run.uid)) return wait
        // The store's notices cost its writers something, so they are asked for only when the driver is elsewhere.
        subscribed = true
        return Scope.extend(store.watch(run, "commit", notify), scope)
      })
    })

  const close = Effect.suspend(() => {
    closed = true
    watchers.notifyAll()
    for (const driver of all) driver.drain()
    return Effect.forEach([...all], (driver) => Effect.exit(driver.done), { discard: true })
  })
  yield* Effect.addFinalizer(() => close)

  return {
    store,
    budgetStore,
    timing,
    facets,
    launch,
    changes,
    close,
    driverOf: (run) => latest.get(run.uid),
    failureOf: (run) => failures.get(run.uid),
    ensureOpen: (run) => Effect.suspend(() => (closed ? new SwarmClosed(keyOf(run)) : Effect.void)),
    isClosed: () => closed,
    background: <A, E>(effect: Effect.Effect<A, E>) =>
      Effect.flatMap(fork(Effect.either(Effect.interruptible(effect))).await, (exit): Effect.Effect<A | undefined, E> =>
        Exit.isSuccess(exit) ? exit.value : Effect.succeed(undefined)
      )
  }
})
