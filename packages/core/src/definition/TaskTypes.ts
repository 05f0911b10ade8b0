// Tasks and spawns as users write them. A field whose name starts with "~" exists only in the types.
import type { Prompt } from "../domain/Message.ts"
import type { InputField } from "./Infer.ts"
import type { TaskOptions, TaskRef } from "./TaskOptions.ts"

export type Named<Bindings> = keyof Bindings & string

export interface AgentWork<Agent = string> {
  readonly agent: Agent
  readonly prompt: Prompt
  /** Starts from the conversation of this task, in this run or another of the scope, once it has ended. */
  readonly continues?: { readonly taskId: string; readonly runId?: string | undefined } | undefined
  readonly reducer?: undefined
}

export interface ReducerWork<Reducer = string> {
  readonly reducer: Reducer
  readonly agent?: undefined
}

interface First<Binding, A> extends TaskOptions {
  readonly id: string
  readonly "~binding"?: Binding
  /** The agents that a pattern's task will spawn. */
  readonly "~agents"?: NameIn<A>
}

/** A task for these agents and reducers. */
export type Task<A, R> =
  | { [Name in Named<A>]: AgentWork<Name> & First<A[Name], A> & InputField<A[Name]> }[Named<A>]
  | { [Name in Named<R>]: ReducerWork<Name> & First<R[Name], A> & InputField<R[Name]> }[Named<R>]

export interface ById {
  readonly id: string
  readonly key?: undefined
}

export interface ByKey {
  /** Its id is `<parent id>/<key>`. */
  readonly key: string
  readonly id?: undefined
}

/** A spawn may also wait for a sibling that has a `key`. */
interface SpawnOptions extends TaskOptions<TaskRef | ByKey> {
  /** Keeps the spawner's depth, so that a chain of these can be any length. */
  readonly continuation?: boolean | undefined
}

/** A task that knows its binding, so that its output has a type. */
export interface Typed<Binding> extends TaskOptions<string> {
  readonly "~binding"?: Binding
}

/** The compiler remembers a conditional type's result, and so looks each name up once. */
type BindingOf<Bindings, Name> = Name extends keyof Bindings ? Bindings[Name] : never

type WorkOf<A, R, Agent, Reducer> = [Agent] extends [never]
  ? ReducerWork<Reducer> & InputField<BindingOf<R, Reducer>>
  : AgentWork<Agent> & InputField<BindingOf<A, Agent>>

type PlaceOf<Key> = [Key] extends [never] ? ById : ByKey

/** What a task is read as while its binding is inferred. Going by every binding there would cost each task as much as all of them. */
interface AnyTask<Agent, Reducer, Key> extends SpawnOptions {
  readonly agent?: Agent
  readonly reducer?: Reducer
  readonly key?: Key
  readonly prompt?: Prompt
  readonly input?: Exact
}

/** Checks a task against a definition, and gives it back with the ids of the tasks that it names. */
export type TaskMaker<A, R> = <
  Agent extends NameIn<A> = never,
  Reducer extends NameIn<R> = never,
  Key extends string = never
>(
  task: (Key | 0 extends never ? AnyTask<Agent, Reducer, Key> : {}) &
    (Key | 0 extends never ? unknown : NoInfer<WorkOf<A, R, Agent, Reducer> & PlaceOf<Key> & SpawnOptions>)
) => NoInfer<WorkOf<A, R, Agent, Reducer> & PlaceOf<Key> & Typed<BindingOf<A, Agent> | BindingOf<R, Reducer>>>

interface SomeReducer {
  readonly execute: (...args: never) => any
}

type SomeAgent = object & { readonly "~made"?: "agent" } & { readonly execute?: undefined }

/** Any value. The literals make TypeScript keep those that it would widen, as in the result of `.map()`. */
type Exact = "" | 0 | boolean | { readonly [field: string]: Exact } | readonly [Exact?] | {} | null | undefined

type AnyName = "" | (string & {})

/** A task to spawn, whose binding and input are checked as it is stored. */
export type SpawnRequest = (AgentWork<AnyName | SomeAgent> | ReducerWork<AnyName | SomeReducer>) &
  (ById | ByKey) &
  SpawnOptions & { readonly input?: Exact }

/** The `input` field that each binding takes, in the definition that a handler is written in. */
export interface Names<A = any, R = any> {
  readonly agents: A
  readonly reducers: R
}

type AnyInputs = Readonly<Record<string, { readonly input?: unknown }>>

export interface AnyNames extends Names<AnyInputs, AnyInputs> {}

/** As a list of names in an error, where `keyof` would print the bindings. */
type NameIn<Bindings> = keyof Bindings extends infer Name extends string ? `${Name}` : never

/** A name that is only known to be a string has arrived as data, and is checked at run time. */
type Allowed<Given, Known> = Given extends string ? (string extends Given ? AnyName : NameIn<Known>) : Given

type InputFor<Given, Known> = Given extends keyof Known
  ? Known[Given]
  : InputField<Given extends string ? unknown : Given>

type WorkFor<Given, A, R> = Given extends { readonly agent: infer Agent extends {} }
  ? AgentWork<Allowed<Agent, A>> & InputFor<Agent, A>
  : Given extends { readonly reducer: infer Reducer }
    ? ReducerWork<Allowed<Reducer, R>> & InputFor<Reducer, R>
    : never

type Known = keyof (AgentWork & SpawnOptions & ByKey) | "input" | `~${string}`

/** TypeScript looks for a misspelt field only in a literal, and not in what a hook or `.map()` returns. */
type Strays<Given> = [Exclude<keyof Given, Known>] extends [never]
  ? unknown
  : { readonly [_ in Exclude<keyof Given, Known>]?: "no option of a task" | undefined }

type RequestFor<Given, N> = [SpawnRequest] extends [Given]
  ? SpawnRequest
  : WorkFor<Given, N["agents" & keyof N], N["reducers" & keyof N]> & (ById | ByKey) & SpawnOptions & Strays<Given>

/** What these requests should have been. */
export type RequestsFor<Given, N> = { readonly [Index in keyof Given]: RequestFor<Given[Index], N> }

export type Spawner<N> = <const Given extends ReadonlyArray<SpawnRequest>>(
  requests: (Given | 0 extends never ? Given : never) | NoInfer<RequestsFor<Given, N>>
) => void
