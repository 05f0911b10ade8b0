import type { DurationInput } from "effect/Duration"
import type { Effect } from "effect/Effect"
import type { Facet } from "../domain/Facet.ts"
import type { Message } from "../domain/Message.ts"
import type { OnBudget, Replay } from "../domain/Policy.ts"
import type { RunKey } from "../domain/Run.ts"
import type { Result } from "../domain/Snapshot.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import type { Model, ProviderTool } from "../ports/Model.ts"
import type { ModelSchema, SchemaOf } from "../values/SchemaTypes.ts"
import type { BindingContext, ReducerContext, ToolContext, WindowContext } from "./Contexts.ts"
import type { BindingRetry, Blackboard, Budget, Policy } from "./TaskOptions.ts"
import type { SpawnRequest } from "./TaskTypes.ts"

/** What every handler may return: a value, a promise or an Effect. */
export type Handled<A, R = never> = Effect<A, unknown, R> | PromiseLike<A> | A

/** A tool's options, but for its Schemas and handlers. */
export interface ToolOptions {
  readonly description: string
  /** Denies a call that has waited this long. Defaults to the agent's, then the definition's. */
  readonly approvalTimeout?: DurationInput | undefined
  /** Running a call twice does no harm, so one that was cut off is simply run again. */
  readonly idempotent?: boolean | undefined
  readonly timeout?: DurationInput | undefined
  /** The most calls at once, over all of the definition's runs in this process. */
  readonly concurrency?: number | undefined
  /** The most calls in one task. */
  readonly maxCalls?: number | undefined
  /** What each call adds to the budgets. */
  readonly cost?: { readonly usd: number } | undefined
  /** The most characters of a result that the model sees. Defaults to 50,000. */
  readonly maxResultLength?: number | undefined
}

export interface Tool<
  Args = unknown,
  Result = unknown,
  R = never,
  Context = unknown,
  ToolsContext = unknown
> extends ToolOptions {
  readonly parameters?: ModelSchema<Args> | undefined
  readonly result?: SchemaOf<Result> | undefined
  readonly execute?: ((args: Args, context: ToolContext<Context, ToolsContext>) => Handled<Result, R>) | undefined
  readonly needsApproval?:
    | boolean
    | ((args: Args, context: ToolContext<Context, ToolsContext>) => Handled<boolean, R>)
    | undefined
}

export type AnyTool = Tool<any, any, any, any, any>

export type Tools = Readonly<Record<string, AnyTool>>

export type Spawns = ReadonlyArray<SpawnRequest> | undefined | void

/** Answers a task's final failure with clean-up tasks. */
export type OnFailure<In, R> = (error: TaskError, context: BindingContext<In, any>) => Handled<Spawns, R>

/** A binding's options, but for its Schemas and handlers. */
export interface BindingOptions {
  /** Stored with each run, which then resumes only under the same one. Defaults to "1". */
  readonly version?: string | undefined

  /** The most live attempts of this binding in one run. */
  readonly concurrency?: number | undefined
  /** The group of runners that its attempts need, under a `TaskRunner` that has groups. */
  readonly runOn?: string | undefined
  readonly retry?: BindingRetry | undefined
  /** For its tasks that have none of their own. */
  readonly replay?: Replay | undefined
  /** Where the run has no `maxTasks`, what its tasks may spawn in all after calling a model, apart from the run's 1,000. */
  readonly maxModelSpawns?: number | undefined
  /** Applies to each of the binding's tasks, as does `budget`. */
  readonly policy?: Policy | undefined
  readonly budget?: Budget | undefined
  readonly onBudget?: OnBudget | undefined
}

/** The output of each completed direct dependency, by task id. It has no prototype. */
export type Results = Readonly<Record<string, Result>>

export interface Reducer<In = unknown, Out = unknown, R = never, Context = unknown> extends BindingOptions {
  readonly input?: SchemaOf<In> | undefined
  readonly output?: SchemaOf<Out> | undefined
  readonly execute: (results: Results, context: ReducerContext<In, Context>) => Handled<Out, R>
  readonly onFailure?: OnFailure<In, R> | undefined
}

export type Verdict =
  | { readonly status: "accepted" }
  | { readonly status: "rejected"; readonly feedback: string }
  | { readonly status: "inconclusive"; readonly reason?: string | undefined }

export type Verify<In, Out, R> = (output: Out, context: BindingContext<In, any>) => Handled<Verdict, R>

export type Spawn<In, Out, R> = (output: Out, context: BindingContext<In, any>) => Handled<Spawns, R>

/** Shortens a conversation to about `maxTokens`, for one request. The journal keeps all of it. */
export type WindowRule<R> = (
  messages: ReadonlyArray<Message>,
  context: WindowContext<any>
) => Handled<ReadonlyArray<Message>, R>

/** What `stopWhen` sees after a step's calls have their results. */
export interface Progress {
  readonly steps: number
  /** The names of the tools that the latest step called. */
  readonly tools: ReadonlyArray<string>
  readonly messages: ReadonlyArray<Message>
}

/** An attempt's line to the facets of its run. */
export interface Link {
  /** The same object for all the attempts that one driver starts in one process, so a `WeakMap` can keep things by it. */
  readonly run: RunKey
  readonly taskId: string
  /** Sends a command as JSON, and gives the reply once it is durable. It fails if the decision ended the attempt: let that pass. */
  readonly ask: <Reply = unknown>(facet: Facet, command: unknown) => Effect<Reply, unknown>
  /** The bodies of events that have one. The caller names the type that it stored. */
  readonly bodies: <Body = unknown>(sequences: ReadonlyArray<number>) => Effect<ReadonlyArray<Body>>
}

/** An agent's conversation, one step at a time. */
export interface Steps extends Link {
  /** Runs the latest reply's calls that have no result. It gives that reply's text if it had no calls and nothing has followed it. */
  readonly settle: Effect<string | undefined, unknown>
  /** Hands over the agent's unread messages, and gets the model's next reply. */
  readonly reply: (step: {
    readonly instructions?: string
    readonly model?: Model | undefined
  }) => Effect<void, unknown>
}

export interface AgentOptions extends BindingOptions {
  readonly instructions?: string | undefined
  readonly blackboard?: Blackboard | undefined
  readonly providerTools?: ReadonlyArray<ProviderTool> | undefined
  /** Handed to the tools, and never stored or shown to the model. */
  readonly toolsContext?: unknown
  /** Model calls in one attempt. The last offers no tools, and its answer is marked `forced`. Unset, the task fails after 50. */
  readonly maxSteps?: number | undefined
  /** Tries at an answer that is whole and fits `output`. Defaults to 3. */
  readonly maxOutputAttempts?: number | undefined
  /** Tries at an answer that `verify` accepts. Defaults to 3. */
  readonly maxVerifyAttempts?: number | undefined
  /** Once it is true, no more tools are offered and the model is asked for its answer. */
  readonly stopWhen?: ((progress: Progress) => Handled<boolean>) | undefined
  /** Takes the place of the tool loop, for a pattern whose facet decides each step. It gives the task's output. */
  readonly loop?: ((steps: Steps) => Effect<unknown, unknown>) | undefined
  readonly approvalTimeout?: DurationInput | undefined
}

export interface Agent<
  In = unknown,
  Out = string,
  R = never,
  T extends Tools = {},
  M extends Model | undefined = undefined
> extends AgentOptions {
  readonly input?: SchemaOf<In> | undefined
  readonly output?: ModelSchema<Out> | undefined
  readonly tools?: T | undefined

  readonly model?: M | undefined
  readonly verify?: Verify<In, Out, R> | undefined
  readonly spawn?: Spawn<In, Out, R> | undefined
  readonly window?: WindowRule<R> | undefined
  readonly onFailure?: OnFailure<In, R> | undefined
}

export type AnyReducer = Reducer<any, any, any, any>

export type AnyAgent = Agent<any, any, any, Tools, Model | undefined>

export type AnyBinding = AnyReducer | AnyAgent
