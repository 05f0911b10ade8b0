import {
  type Agent,
  type AwaitsOwnRun,
  Facet,
  type InvalidInput,
  type RunEvent,
  type RunKey,
  type Runs,
  Swarm
} from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { Stream } from "effect/Stream"
import * as Config from "./Config.ts"
import { follower } from "./Callbacks.ts"
import { changesOf } from "./Checks.ts"
import { librarianPrompt } from "./member/Prompts.ts"
import { verbs as tools } from "./member/Verbs.ts"
import { facet } from "./rules/Facet.ts"
import * as Starting from "./Starting.ts"
import * as Steering from "./Steering.ts"
import type { Callbacks, Member, Options, RunOptions, Settings, Snapshot, Spec, Tools } from "./Types.ts"

export { defaultProtocol, defaultRootPrompt } from "./member/Prompts.ts"
export type {
  AgentEntry,
  Callbacks,
  Member,
  ModelChoice,
  Options,
  Root,
  RunOptions,
  Settings,
  Snapshot,
  Spec,
  Turn
} from "./Types.ts"

/** The names of the tools that every agent has, for a `policy.tools` that is to keep them. */
export const verbs: ReadonlyArray<string> = Object.keys(tools)

/** An agent that merges overlapping channels and posts summaries. It has no tool that the others lack. */
export const librarian = (overrides: Partial<Spec> = {}): Spec => ({
  name: "librarian",
  role: "librarian",
  prompt: librarianPrompt,
  tier: "light",
  subscriptions: [{ types: ["channel_created", "done"] }],
  ...overrides
})

export interface Handle<Out = unknown> extends RunKey {
  /** The snapshot once the colony has ended or is suspended. While it is paused, this keeps waiting. */
  readonly result: Effect.Effect<Snapshot<Out>, Runs.WaitError | InvalidInput | AwaitsOwnRun>
  readonly snapshot: () => Effect.Effect<Snapshot<Out>, Runs.LookupError>
  readonly events: (options?: Runs.EventOptions) => Stream<RunEvent, Runs.WaitError | InvalidInput>
  readonly spawn: (
    spec: Spec,
    options?: Runs.RequestOptions
  ) => Effect.Effect<Runs.Outcome & { readonly name: string }, Runs.SendError>
  /** Reaches the agent before its next turn, and wakes it. */
  readonly message: (
    agent: string,
    text: string,
    options?: Runs.RequestOptions
  ) => Effect.Effect<Runs.Outcome, Runs.SendError>
  readonly configure: (settings: Settings, options?: Runs.RequestOptions) => Effect.Effect<Runs.Outcome, Runs.SendError>
  readonly cancel: () => Effect.Effect<void, Runs.SendError>
  readonly drain: (sender?: Runs.Sender) => Effect.Effect<void, Runs.SendError>
}

/** A colony's service. */
export interface Colony<Out = unknown> {
  /** Stores a colony for this goal, and drives it in this process. */
  readonly run: (goal: string, options: RunOptions) => Effect.Effect<Handle<Out>, Swarm.StartError>
  /** Stores one for a worker to drive. */
  readonly enqueue: (
    goal: string,
    options: RunOptions & { readonly at?: Date | number | undefined }
  ) => Effect.Effect<Handle<Out>, Swarm.StartError>
  /** Drives a stored colony on, with any answers. The callbacks get its events from the first. */
  readonly resume: (options: Swarm.ResumeOptions & Callbacks) => Effect.Effect<Handle<Out>, Swarm.ResumeError>
  /** A handle on a colony that any process drives. */
  readonly attach: (key: RunKey) => Effect.Effect<Handle<Out>, Runs.LookupError>
  /** The swarm underneath, whose tasks are the agents: for lists, approvals, conversations and forks. */
  readonly swarm: Swarm.Swarm
}

const TypeId: unique symbol = Symbol.for("@effect-swarm/colony/Definition")

/** Stands for a colony's service among an Effect's requirements. */
export interface Service<Name extends string> {
  readonly [TypeId]: Name
}

type Agents<T> = { readonly member: T extends Tools ? Agent.Agent<unknown, string, never, T> : never }

type Underneath<Name extends string, T> = Swarm.Definition<Name, Agents<T>, {}, unknown>

/** A service tag with a layer. The layer requires a store, the default `Model`, and whatever the tools require. */
export interface Definition<Name extends string, Out, T = {}> extends Context.Tag<Service<Name>, Colony<Out>> {
  readonly [TypeId]: Name
  /** The definition underneath, for `Worker.layer` and whatever else takes one. */
  readonly definition: Underneath<Name, T>
  readonly layer: Layer.Layer<
    Service<Name> | Swarm.Service<Name>,
    never,
    Layer.Layer.Context<Underneath<Name, T>["layer"]>
  >
}

export type Any = Definition<any, any, any>

export const isColony = (value: unknown): value is Any => Predicate.hasProperty(value, TypeId)

const serve = (swarm: Swarm.Swarm, config: Config.Config) =>
  Effect.map(follower, (follow): Colony<any> => {
    const handleOf = (handle: Swarm.Handle<unknown>, callbacks: Callbacks = {}) =>
      Effect.map(follow(handle.events({ bodies: true }), callbacks), (following): Handle<any> => ({
        ...handle,
        result: Effect.zipRight(
          Effect.zipRight(handle.result, Fiber.await(following)),
          Steering.snapshot(swarm, config, handle)
        ),
        snapshot: () => Steering.snapshot(swarm, config, handle),
        spawn: (spec, options) => Steering.spawn(swarm, config, handle, spec, options),
        message: (agent, text, options) => swarm.message(handle, agent, text, options),
        configure: (settings, options) => Steering.configure(swarm, config, handle, settings, options)
      }))
    const start = (how: Swarm.Swarm["enqueue"]) => (goal: string, options: RunOptions) =>
      Effect.flatMap(Starting.start(swarm, config, goal, options, how), (handle) => handleOf(handle, options))
    return {
      run: start(swarm.run),
      enqueue: start(swarm.enqueue),
      resume: ({ onEvent, onTurn, ...options }) =>
        Effect.flatMap(swarm.resume(options), (handle) => handleOf(handle, { onEvent, onTurn })),
      attach: (key) => Effect.flatMap(swarm.attach(key), handleOf),
      swarm
    }
  })

/** Names a colony's founders, tools, models and limits. It throws `InvalidInput` if one of them cannot work. */
export const define = <
  const Name extends string,
  Out = unknown,
  T extends Tools = {},
  RootTools extends Tools = {},
  M extends Member = Spec
>(
  options: Options<Name, Out, T, RootTools, M>
): Definition<Name, Out, T | RootTools | (M extends { readonly tools: infer Own } ? Own : never)> => {
  const config = Config.make(options)
  const definition: Swarm.Definition<any, any, any, any> = Swarm.define<string, {}, {}, unknown>(config.swarm)
  const tag = Context.GenericTag<Service<Name>, Colony<Out>>(`@effect-swarm/colony/${definition.key}`)
  const layer: Layer.Layer<any, never, any> = Layer.provideMerge(
    Layer.scoped(
      tag,
      Effect.flatMap(definition, (swarm) => serve(swarm, config))
    ),
    definition.layer
  )
  return Object.assign(tag, { [TypeId]: options.name, definition, layer })
}

/** A colony's snapshot, for a process that has only a `Runs` with `ColonyState.facet`. `output` is in its stored form. */
export const snapshot = (runs: Runs.Runs, key: RunKey): Effect.Effect<Snapshot, Runs.LookupError> =>
  Steering.snapshot(runs, { output: undefined }, key)

/** The request that changes a colony's settings, for a process that has only `Runs`. It throws `InvalidInput`. */
export const configure = (settings: Settings): Facet.Request =>
  Facet.request(facet, { _tag: "Configure", changes: changesOf(settings) })
