import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import * as Scheduler from "../scheduler/Scheduler.ts"
import { timingOf } from "../services/Outages.ts"
import { IsModelChosen } from "../ports/ChosenModel.ts"
import { Model } from "../ports/Model.ts"
import type { SwarmStore } from "../ports/SwarmStore.ts"
import { type Options, rulesOf, workbenchOf } from "../definition/Options.ts"
import { validated } from "../definition/Rules.ts"
import { runsOf } from "./Requests.ts"
import { type Host, startersOf } from "./Start.ts"
import type { Swarm } from "./Types.ts"

const hosts = new WeakMap<object, Host>()

/** What stands behind a definition's service, for the parts of this package that are built on one. */
export const hostOf = (swarm: object): Effect.Effect<Host> => {
  const host = hosts.get(swarm)
  return host ? Effect.succeed(host) : Effect.dieMessage("This service was not made by this copy of Swarm.define.")
}

export const makeSwarm = Effect.fnUntraced(function* (
  options: Options
): Effect.fn.Return<Swarm, never, SwarmStore | Scope.Scope> {
  const model = Option.getOrUndefined(yield* Effect.serviceOption(Model))
  const isTraced = (yield* Effect.tracer) !== Context.get(DefaultServices.liveServices, Tracer.Tracer)
  const program = {
    bench: workbenchOf(options, isTraced, model && { id: model.id, isChosen: yield* IsModelChosen }),
    rulesFor: (scope: string) => validated(() => rulesOf(options, scope))
  }
  const host: Host = { scheduler: yield* Scheduler.make(timingOf(options), options.facets), program, options }
  const swarm = { ...runsOf(host), ...startersOf(host) }
  hosts.set(swarm, host)
  return swarm
})
