import { type Agent, Facet, type Page, type RunKey, type Runs, Swarm, type SwarmStore } from "@effect-swarm/core"
import { giveHandlers } from "@effect-swarm/core/internal"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import { type AsChild, asChild } from "./AsChild.ts"
import * as Config from "./Config.ts"
import { changesOf } from "./Checks.ts"
import { librarianPrompt } from "./member/Prompts.ts"
import { verbs as tools } from "./member/Verbs.ts"
import * as Querying from "./Querying.ts"
import { facet } from "./rules/Facet.ts"
import { itemTypes } from "./rules/Schemas.ts"
import { type Colony, serve } from "./Service.ts"
import * as Steering from "./Steering.ts"
import type { LogEntry, Member, Options, Query, Settings, Snapshot, Spec, Tools } from "./Types.ts"

export { defaultProtocol, defaultRootPrompt } from "./member/Prompts.ts"
export type { ChildJob, ChildResult } from "./AsChild.ts"
export type { Colony, Handle } from "./Service.ts"
export type {
  AgentEntry,
  Callbacks,
  LogEntry,
  Member,
  ModelChoice,
  Options,
  Query,
  Root,
  RunOptions,
  Settings,
  Snapshot,
  Spec,
  Turn
} from "./Types.ts"

/** The names of the tools that every agent has, for a `policy.tools` that is to keep them. */
export const verbs: ReadonlyArray<string> = Object.keys(tools)

/** The types of event that agents can see, which queries and subscriptions name. */
export const eventTypes = itemTypes

/** An agent that merges overlapping channels and posts summaries. It has no tool that the others lack. */
export const librarian = (overrides: Partial<Spec> = {}): Spec => ({
  name: "librarian",
  role: "librarian",
  prompt: librarianPrompt,
  tier: "light",
  subscriptions: [{ types: ["channel_created", "done"] }],
  ...overrides
})

const TypeId: unique symbol = Symbol.for("@effect-swarm/colony/Definition")

/** Stands for a colony's service among an Effect's requirements. */
export interface Service<Name extends string> {
  readonly [TypeId]: Name
}

type Agents<T> = { readonly member: T extends unknown ? Omit<Agent.Agent, "tools"> & { readonly tools?: T } : never }

type Underneath<Name extends string, T, Settled> = Swarm.Definition<
  Name,
  Agents<T>,
  {},
  undefined,
  Service<Name>,
  Settled
>

/** A service tag with a layer. The layer requires a store, the default `Model`, and whatever the tools require. */
export interface Definition<Name extends string, Out, T = {}, Settled = never>
  extends Context.Tag<Service<Name>, Colony<Out>>, AsChild<Out> {
  readonly [TypeId]: Name
  /** The definition underneath, for `Worker.layer` and whatever else takes one. */
  readonly definition: Underneath<Name, T, Settled>
  readonly layer: Layer.Layer<
    Service<Name> | Swarm.Service<Name>,
    never,
    Layer.Layer.Context<Underneath<Name, T, Settled>["layer"]>
  >
  /** For a process that starts, reads and steers colonies, and never drives one. */
  readonly layerClientOnly: Layer.Layer<Service<Name> | Swarm.Service<Name>, never, SwarmStore.SwarmStore>
}

export type Any = Definition<any, any, any, any>

export const isColony = (value: unknown): value is Any => Predicate.hasProperty(value, TypeId)

/** Names a colony's founders, tools, models and limits. It throws `InvalidInput` if one of them cannot work. */
export const define = <
  const Name extends string,
  Out = unknown,
  T extends Tools = {},
  RootTools extends Tools = {},
  M extends Member = Spec,
  Settled = unknown
>(
  options: Options<Name, Out, T, RootTools, M> & Swarm.Settles<Settled>
): Definition<Name, Out, T | RootTools | (M extends { readonly tools: infer Own } ? Own : never), Settled> => {
  const config = Config.make(options)
  const definition: Swarm.Definition<any, any, any, any> = Swarm.define(config.swarm)
  const tag = Context.GenericTag<Service<Name>, Colony<Out>>(`@effect-swarm/colony/${definition.key}`)
  giveHandlers(definition.options, { tag, serve: (swarm) => serve(swarm, config) })
  const service = Layer.scoped(
    tag,
    Effect.flatMap(definition, (swarm) => serve(swarm, config))
  )
  const over = (swarm: Layer.Layer<any, never, any>): Layer.Layer<any, never, any> => Layer.provideMerge(service, swarm)
  const layers = { layer: over(definition.layer), layerClientOnly: over(definition.layerClientOnly) }
  return Object.assign(
    tag,
    { [TypeId]: options.name, definition: definition as never, ...layers },
    asChild(config, definition)
  )
}

/** A colony's snapshot, for a process that has only a `Runs` with `ColonyState.facet`. `output` is in its stored form. */
export const snapshot = (runs: Runs.Runs, key: RunKey): Effect.Effect<Snapshot, Runs.LookupError> =>
  Steering.snapshot(runs, { output: undefined }, key)

/** A handle's `query`, for a process that has only a `Runs` with `ColonyState.facet`. */
export const query = (runs: Runs.Runs, key: RunKey, given?: Query): Effect.Effect<Page<LogEntry>, Runs.LookupError> =>
  Querying.query(runs, key, given)

/** The request that changes a colony's settings, for a process that has only `Runs`. It throws `InvalidInput`. */
export const configure = (settings: Settings): Facet.Request =>
  Facet.request(facet, { _tag: "Configure", changes: changesOf(settings) })
