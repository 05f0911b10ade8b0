import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Client from "./client/Client.ts"
import type { Entry, Swarm, Task } from "./client/SwarmTypes.ts"
import { check } from "./definition/Checks.ts"
import type { ContextCheck, RequirementsOf } from "./definition/Infer.ts"
import type { Agents, Options, Reducers } from "./definition/Options.ts"
import type { Result, Snapshot, TaskEntry } from "./domain/Snapshot.ts"
import type { SwarmStore } from "./ports/SwarmStore.ts"
import { Scheduler } from "./scheduler/Scheduler.ts"
import { Budgets } from "./services/Budgets.ts"
import { Journal } from "./services/Journal.ts"
import { Leases } from "./services/Leases.ts"

export type { Handle } from "./client/RunsTypes.ts"
export type * from "./client/SwarmTypes.ts"
export type * from "./definition/TaskOptions.ts"
export type { RunLimits, Token } from "./definition/Options.ts"
export type { OutputOf, RequirementsOf } from "./definition/Infer.ts"
export type { NoteInput } from "./domain/Board.ts"
export type { Options }

const TypeId: unique symbol = Symbol.for("@effect-swarm/core/Definition")

/** Stands for a definition's service among an Effect's requirements. */
export interface Service<Name extends string> {
  readonly [TypeId]: Name
}

type Dependencies = Scheduler | Journal | Leases | Budgets

/** A service tag with a layer. The layer requires a store, and whatever the bindings' handlers require. */
export interface Definition<Name extends string, A extends Agents, R extends Reducers, Ctx> extends Context.Tag<
  Service<Name>,
  Swarm<A, R, Ctx>
> {
  readonly [TypeId]: Name
  readonly options: Options<Name, A, R, Ctx>
  /** It builds its own `Scheduler`, `Journal`, `Leases` and `Budgets`, but for those that it is given. */
  readonly layer: Layer.Layer<Service<Name>, never, SwarmStore | RequirementsOf<A[keyof A] | R[keyof R]>>
  readonly layerWithoutDependencies: Layer.Layer<
    Service<Name>,
    never,
    Dependencies | SwarmStore | RequirementsOf<A[keyof A] | R[keyof R]>
  >
}

/** Any definition, for code that only passes one on. */
export interface Any extends Context.Tag<any, any> {
  readonly [TypeId]: string
  readonly options: Options
  readonly layer: Layer.Layer<never, never, any>
}

/** A task of this definition. */
export type TaskOf<D> = D extends Definition<any, infer A, infer R, any> ? Task<A, R> : never

/** A snapshot of one of this definition's runs. */
export type SnapshotOf<D> = D extends Definition<any, infer A, infer R, infer Ctx> ? Snapshot<Entry<A, R>, Ctx> : never

let defined = 0

/** Names a swarm's agents, reducers and limits. It throws `InvalidInput` if one of them cannot work. */
export const define = <const Name extends string, A extends Agents = {}, R extends Reducers = {}, Ctx = unknown>(
  options: Options<Name, A, R, Ctx> & NoInfer<ContextCheck<A[keyof A] | R[keyof R], Ctx>>
): Definition<Name, A, R, Ctx> => {
  check(options)
  // Two versions of a definition may share a process, so the name alone is no key.
  const tag = Context.GenericTag<Service<Name>, Swarm<any, any, any>>(
    `@effect-swarm/core/Swarm/${options.name}#${++defined}`
  )
  const definition: Context.Tag<Service<Name>, any> = tag
  const make = Effect.map(Client.make(options), ({ swarm }) => swarm)
  const layer = Layer.scoped(tag, make)
  const required = Effect.all([Scheduler, Journal, Leases, Budgets])
  const layerWithoutDependencies = Layer.scoped(tag, Effect.zipRight(required, make))
  return Object.assign(definition, { [TypeId]: options.name, options, layer, layerWithoutDependencies })
}

export const isDefinition = (value: unknown): value is Any => Predicate.hasProperty(value, TypeId)

type AnyEntry = TaskEntry<{ readonly id: string } & ({ readonly agent: string } | { readonly reducer: string })>

type BindingIn<E> = E extends { readonly task: { readonly agent: infer Name } | { readonly reducer: infer Name } }
  ? Name
  : never

type OutputIn<E, Name> = E extends { readonly result?: { readonly output: infer Output } }
  ? Name extends BindingIn<E>
    ? Output
    : never
  : never

/** The outputs of one binding's completed tasks, in creation order, with that binding's type. */
export const resultsOf = <E extends AnyEntry, const Name extends BindingIn<E>>(
  snapshot: { readonly tasks: ReadonlyArray<E> },
  binding: Name
): Array<{ readonly id: string } & Result<OutputIn<E, Name>>> =>
  snapshot.tasks.flatMap(({ result, task }: TaskEntry<AnyEntry["task"], any>) =>
    result && ("agent" in task ? task.agent : task.reducer) === binding ? [{ id: task.id, ...result }] : []
  )

/** One task's output, with its binding's type. It is undefined unless the task is that binding's, and completed. */
export const outputOf = <E extends AnyEntry, const Name extends BindingIn<E>>(
  snapshot: { readonly tasks: ReadonlyArray<E> },
  binding: Name,
  taskId: string
): OutputIn<E, Name> | undefined => resultsOf(snapshot, binding).find(({ id }) => id === taskId)?.output
