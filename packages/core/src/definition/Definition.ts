import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import { IsModelChosen } from "../ports/ChosenModel.ts"
import { Model } from "../ports/Model.ts"
import { memoize } from "../values/Memoize.ts"
import type { AnyAgent, AnyBinding, AnyReducer, AnyTool } from "./Bindings.ts"
import { type Closures, closuresOf, originalOf } from "./Closures.ts"
import type { Options } from "./Options.ts"

/** A definition's bindings, by name. */
export interface Catalog {
  readonly options: Options
  readonly name: string
  readonly version: string
  readonly agents: ReadonlyMap<string, AnyAgent>
  readonly reducers: ReadonlyMap<string, AnyReducer>
  /** The names that each binding has. */
  readonly names: ReadonlyMap<unknown, ReadonlyArray<string>>
}

/** A definition's code and settings, as its layer has them. */
export interface Definition extends Catalog {
  readonly closures: Closures
  /** The `Model` service's id, and whether a person chose it for this process. */
  readonly model: { readonly id: string; readonly isChosen: boolean } | undefined
  /** `off` unless the application installed a tracer, as spans cost a no-op task more than all else. */
  readonly tracing: "off" | "on" | "content"
  /** The semaphore of a tool that has a `concurrency`. */
  readonly gateOf: (tool: AnyTool) => Effect.Semaphore
  /** What `onToken` has begun. */
  readonly observers: FiberSet.FiberSet
}

const namesIn = ({ agents, reducers }: Options) => {
  const names = new Map<unknown, ReadonlyArray<string>>()
  for (const [name, binding] of Object.entries({ ...agents, ...reducers }))
    names.set(originalOf(binding), [...(names.get(originalOf(binding)) ?? []), name])
  return names
}

export const catalogOf = memoize((options: Options): Catalog => ({
  options,
  name: options.name,
  version: options.version ?? "1",
  agents: new Map(Object.entries(options.agents ?? {})),
  reducers: new Map(Object.entries(options.reducers ?? {})),
  names: namesIn(options)
}))

export const make = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Definition, never, Scope.Scope> {
  const model = Option.getOrUndefined(yield* Effect.serviceOption(Model))
  const isTraced = (yield* Effect.tracer) !== Context.get(DefaultServices.liveServices, Tracer.Tracer)
  return {
    ...catalogOf(options),
    closures: closuresOf(Object.values(options.agents ?? {})),
    model: model && { id: model.id, isChosen: yield* IsModelChosen },
    tracing: isTraced ? (options.traceContent ? "content" : "on") : "off",
    gateOf: memoize((tool: AnyTool) => Effect.unsafeMakeSemaphore(tool.concurrency ?? 1)),
    observers: yield* FiberSet.make()
  }
})

export const bindingNamed = ({ agents, reducers }: Catalog, name: string): AnyBinding | undefined =>
  reducers.get(name) ?? agents.get(name)

export const namesOf = ({ names }: Catalog, binding: object): ReadonlyArray<string> =>
  names.get(originalOf(binding)) ?? []
