import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import type * as Scope from "effect/Scope"
import { codeOf, local, TaskRunner } from "../attempt/TaskRunner.ts"
import type { Definition } from "../definition/Definition.ts"
import type { Confirmation } from "../domain/Command.ts"
import type { Facet } from "../domain/Facet.ts"
import { keyOf, type RunKey, type RunRef } from "../domain/Run.ts"
import { type DriverError, SwarmClosed } from "../domain/RunErrors.ts"
import type { Outgoing } from "../machine/Outbox.ts"
import type { Permits } from "../services/Permits.ts"
import type { StoreClock } from "../services/StoreClock.ts"
import type { Observer } from "./Observer.ts"

/** The layer that owns a driver: a definition's, or that of `Runs`. Drivers run in its scope and context, never in a caller's. */
export interface Owner {
  readonly definition: Definition | undefined
  /** The added facets that it can read and write. */
  readonly facets: ReadonlyArray<Facet>
  /** Without one it starts no work. */
  readonly runner: TaskRunner | undefined
  /** It has its definition only for the types and the Schemas. */
  readonly isClientOnly: boolean
  /** The ids of the workers that claim its runs. */
  readonly workers: Set<string>
  /** Does something in a run's outbox, and gives what to journal. */
  readonly deliver: (run: RunRef, entry: Outgoing) => Effect.Effect<Confirmation, DriverError>
  /** Has a child driven in this process, if it has the child's definition and no worker for it. */
  readonly wake: (child: RunKey, definition: string) => Effect.Effect<void>
  /** There if its definition has `onEvent`. */
  readonly observer: Observer | undefined
  readonly permits: Permits
  readonly clock: StoreClock
  /** It has the shifted clock. */
  readonly runtime: Runtime.Runtime<never>
  readonly fork: <A, E>(effect: Effect.Effect<A, E>) => Fiber.RuntimeFiber<A, E>
  /** What drains each of its drivers, and waits for it. */
  readonly drains: Set<Effect.Effect<unknown>>
  readonly isClosed: () => boolean
  readonly closed: Effect.Effect<void>
  /** Drains them all. The layer does this as it closes. */
  readonly close: Effect.Effect<void>
}

export const Owner = Context.GenericTag<Owner>("@effect-swarm/core/Owner")

const runnerFor = (definition: Definition) =>
  Effect.map(Effect.serviceOption(TaskRunner), (given) =>
    Option.getOrElse(given, () => (codeOf(definition).bindings.some(({ group }) => group) ? undefined : local))
  )

export const make = Effect.fnUntraced(function* (
  given: Pick<Owner, "clock" | "definition" | "deliver" | "facets" | "isClientOnly" | "observer" | "permits" | "wake">
): Effect.fn.Return<Owner, never, Scope.Scope> {
  const runtime = Runtime.enableRuntimeFlag(yield* Effect.runtime<never>(), RuntimeFlags.Interruption)
  const fork = yield* Effect.interruptible(FiberSet.makeRuntime<never>())
  const closed = yield* Deferred.make<void>()
  const drains = new Set<Effect.Effect<unknown>>()
  let isClosed = false
  const close = Effect.suspend(() => {
    isClosed = true
    return Effect.all([Deferred.succeed(closed, undefined), ...drains], { concurrency: "unbounded", discard: true })
  })
  yield* Effect.addFinalizer(() => close)
  const runner = given.definition && !given.isClientOnly ? yield* runnerFor(given.definition) : undefined
  return { ...given, workers: new Set(), runner, runtime, fork, drains, isClosed: () => isClosed, closed, close }
})

/** Runs what a driver leaves to be done, once its callers have had their turn. The layer waits for it as it closes. */
export const afterwards = <R>(
  { drains }: Owner,
  runtime: Runtime.Runtime<R>,
  rest: Effect.Effect<void, never, R>
): void => {
  const fiber = Runtime.runFork(runtime, Effect.zipRight(Effect.sleep(0), rest))
  const ended = fiber.await
  drains.add(ended)
  fiber.addObserver(() => drains.delete(ended))
}

export const ensureOpen = (run: RunKey): Effect.Effect<void, SwarmClosed, Owner> =>
  Effect.flatMap(Owner, ({ isClosed }) => (isClosed() ? new SwarmClosed(keyOf(run)) : Effect.void))
