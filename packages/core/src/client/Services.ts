import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { CheckpointPolicy } from "../definition/CheckpointPolicy.ts"
import type { Options, TimingOptions } from "../definition/Options.ts"
import { Timing, timingOf } from "../definition/Timing.ts"
import type { Confirmation } from "../domain/Command.ts"
import type { DriverError } from "../domain/RunErrors.ts"
import { SwarmStore } from "../ports/SwarmStore.ts"
import * as Observer from "../scheduler/Observer.ts"
import { make as makeOwner, Owner } from "../scheduler/Owner.ts"
import { layer as schedulerLayer, Scheduler } from "../scheduler/Scheduler.ts"
import { Budgets, layer as budgetsLayer } from "../services/Budgets.ts"
import { Journal, layer as journalLayer } from "../services/Journal.ts"
import { layer as leasesLayer, Leases } from "../services/Leases.ts"
import { make as makePermits, Permits } from "../services/Permits.ts"
import { make as makeClock, StoreClock } from "../services/StoreClock.ts"
import { Timeouts, timeoutsOn } from "../services/Timeouts.ts"

/** What the calls on a swarm work with. Its layer provides them to each call. */
export type Services = Scheduler | Journal | Leases | Budgets | Permits | StoreClock | SwarmStore | Owner

export const services: Effect.Effect<Context.Context<Services>, never, Services> = Effect.contextWith(
  Context.pick(
    Scheduler,
    Journal,
    Leases,
    Budgets,
    Permits,
    StoreClock,
    SwarmStore,
    Owner,
    Timing,
    Timeouts,
    CheckpointPolicy
  )<any>
)

/** The service that is provided, or else the one that this layer gives, built for the caller alone. */
const orDefault = <I, S, R>(tag: Context.Tag<I, S>, layer: Layer.Layer<I, never, R>) =>
  Layer.unwrapEffect(
    Effect.map(Effect.serviceOption(tag), (given): Layer.Layer<I, never, R> =>
      Option.isSome(given) ? Layer.succeed(tag, given.value) : Layer.fresh(layer)
    )
  )

const defaults = Layer.provideMerge(
  orDefault(Scheduler, schedulerLayer),
  Layer.mergeAll(orDefault(Journal, journalLayer), orDefault(Leases, leasesLayer), orDefault(Budgets, budgetsLayer))
)

/** How a layer's drivers reach other runs, which takes the calls that are built on these services. */
interface Reach extends Pick<Owner, "wake"> {
  readonly deliver: (...args: Parameters<Owner["deliver"]>) => Effect.Effect<Confirmation, DriverError, Services>
}

/** Makes the services of one layer. Users' code runs in that layer's own context, to which only the timing and the store's clock are added. */
export const open = Effect.fnUntraced(function* (
  options: TimingOptions & Pick<Options, "facets">,
  { definition, isClientOnly = false, ...reach }: Reach & Partial<Pick<Owner, "definition" | "isClientOnly">>
) {
  const timeouts = timeoutsOn(yield* Effect.runtime<never>())
  const timing = Context.make(Timing, timingOf(options)).pipe(
    Context.add(Timeouts, timeouts),
    Context.add(CheckpointPolicy, yield* CheckpointPolicy)
  )
  const built = Context.merge(yield* Layer.build(defaults), timing)
  const clock = makeClock(yield* SwarmStore, yield* Effect.clock)
  const permits = yield* Effect.provide(makePermits, built)
  const own = built.pipe(Context.add(Permits, permits), Context.add(StoreClock, clock))
  const { onEvent } = (!isClientOnly && definition?.options) || {}
  // Made first, so that it closes after the owner's drivers have made their last commits.
  const observer = onEvent && (yield* Observer.make(onEvent, Context.get(own, Journal), timingOf(options).drainGrace))
  const deliver: Owner["deliver"] = (run, entry) => Effect.provide(reach.deliver(run, entry), context)
  const given = { definition, observer, facets: options.facets ?? [], isClientOnly, deliver, wake: reach.wake }
  const owner: Owner = yield* Effect.withClock(
    Effect.provide(makeOwner({ ...given, permits, clock }), timing),
    clock.shifted
  )
  const context: Context.Context<Services> = own.pipe(
    Context.add(Owner, owner),
    Context.add(SwarmStore, yield* SwarmStore)
  )
  return context
})
