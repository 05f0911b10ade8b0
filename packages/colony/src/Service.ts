import type { AwaitsOwnRun, InvalidInput, Page, RunKey, Runs, Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { follower } from "./Callbacks.ts"
import type { Config } from "./Config.ts"
import * as Querying from "./Querying.ts"
import * as Starting from "./Starting.ts"
import * as Steering from "./Steering.ts"
import type { Callbacks, LogEntry, Query, RunOptions, Settings, Snapshot, Spec } from "./Types.ts"

export interface Handle<Out = unknown> extends RunKey {
  /** The snapshot once the colony has ended or is suspended. While it is paused, this keeps waiting. */
  readonly result: Effect.Effect<Snapshot<Out>, Runs.WaitError | InvalidInput | AwaitsOwnRun>
  /** The snapshot once the colony has ended, however often it is suspended before that. */
  readonly finished: Handle<Out>["result"]
  readonly snapshot: () => Effect.Effect<Snapshot<Out>, Runs.LookupError>
  /** Finds notes and other events, as the agents' `query` does. */
  readonly query: (query?: Query) => Effect.Effect<Page<LogEntry>, Runs.LookupError>
  readonly events: Runs.ReadEvents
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
  readonly cancel: Swarm.Handle["cancel"]
  readonly drain: Swarm.Handle["drain"]
}

/** A colony's service. */
export interface Colony<Out = unknown> {
  /** Stores a colony for this goal, and drives it in this process. */
  readonly run: (goal: string, options: RunOptions) => Effect.Effect<Handle<Out>, Swarm.StartError>
  /** Stores one for a worker to drive. */
  readonly enqueue: (
    goal: string,
    options: RunOptions & Swarm.EnqueueOptions
  ) => Effect.Effect<Handle<Out>, Swarm.StartError>
  /** Drives a stored colony on, with any answers. The callbacks get its events from the first. */
  readonly resume: (options: Swarm.ResumeOptions & Callbacks) => Effect.Effect<Handle<Out>, Swarm.ResumeError>
  /** A handle on a colony that any process drives. */
  readonly attach: (key: RunKey) => Effect.Effect<Handle<Out>, Runs.HeadError>
  /** The swarm underneath, whose tasks are the agents: for lists, approvals, conversations and forks. */
  readonly swarm: Swarm.Swarm
}

/** A colony's service over that of its swarm. */
export const serve = (swarm: Swarm.Swarm, config: Config) =>
  Effect.map(follower, (follow): Colony<any> => {
    const handleOf = (handle: Swarm.Handle<unknown>, callbacks: Callbacks = {}) =>
      Effect.map(follow(handle.events({ bodies: true }), callbacks), (following): Handle<any> => ({
        ...handle,
        result: Effect.zipRight(
          Effect.zipRight(handle.result, Fiber.await(following)),
          Steering.snapshot(swarm, config, handle)
        ),
        finished: Effect.zipRight(handle.finished, Steering.snapshot(swarm, config, handle)),
        snapshot: () => Steering.snapshot(swarm, config, handle),
        query: (query) => Querying.query(swarm, handle, query),
        spawn: (spec, options) => Steering.spawn(swarm, config, handle, spec, options),
        message: (agent, text, options) => swarm.message(handle, agent, text, options),
        configure: (settings, options) => Steering.configure(swarm, config, handle, settings, options)
      }))
    const start = (how: Swarm.Swarm["enqueue"]) => (goal: string, options: RunOptions) =>
      Effect.flatMap(Starting.start(swarm, config, goal, options, how), (handle) => handleOf(handle, options))
    return {
      run: start(swarm.run),
      enqueue: start(swarm.enqueue),
      resume: (given) => {
        const { onEvent, onTurn, ...options } = { ...given }
        return Effect.flatMap(swarm.resume(options), (handle) => handleOf(handle, { onEvent, onTurn }))
      },
      attach: (key) => Effect.flatMap(swarm.attach(key), handleOf),
      swarm
    }
  })
