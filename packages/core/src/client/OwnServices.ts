// A definition's handlers are given its service, and that of a pattern which is built on it.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { originalOf } from "../definition/Closures.ts"
import type { Options } from "../definition/Options.ts"
import type { Swarm } from "./SwarmTypes.ts"

interface OwnService {
  readonly tag: Context.Tag<any, any>
  readonly serve: (swarm: Swarm) => Effect.Effect<object, never, Scope>
}

const services = new WeakMap<Options, ReadonlyArray<OwnService>>()

export const giveHandlers = (options: Options, ...added: ReadonlyArray<OwnService>): void =>
  void services.set(options, [...(services.get(options) ?? []), ...added])

/** Those of the options that these stand for, as a simulation's do. */
export const inherited = (options: Options): ReadonlyArray<OwnService> =>
  (originalOf(options) !== options && services.get(originalOf(options))) || []

/** Handlers run in the context that their swarm is built in, so each service is there before `fill` gives it its calls. */
export const placeholdersFor = (options: Options) => {
  const all = (services.get(options) ?? []).map((each) => ({ ...each, service: {} }))
  return {
    context: all.reduce((sofar, { service, tag }) => Context.add(sofar, tag, service), Context.empty()),
    fill: (swarm: Swarm) =>
      Effect.forEach(all, ({ serve, service }) => Effect.map(serve(swarm), (made) => Object.assign(service, made)))
  }
}
