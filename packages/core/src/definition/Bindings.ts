import type { DurationInput } from "effect/Duration"
import type { Effect } from "effect/Effect"
import type { Schema } from "effect/Schema"
import type { Settled } from "../domain/Attempt.ts"
import type { Claims, Note, NoteInput } from "../domain/Board.ts"
import type { Facet } from "../domain/Facet.ts"
import type { Message, Prompt } from "../domain/Message.ts"
import type { OnBudget, Replay } from "../domain/Policy.ts"
import type { RunKey } from "../domain/Run.ts"
import type { Result } from "../domain/Snapshot.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import type { Model, ProviderTool } from "../ports/Model.ts"
import type { OutputOf, RequirementsOf } from "./Infer.ts"
import type { BindingRetry, Blackboard, Budget, Policy, SpawnRequest } from "./TaskOptions.ts"

/** What every handler may return: a value, a promise or an Effect. */
export type Handled<A, R = never> = Effect<A, unknown, R> | PromiseLike<A> | A

/** Work that a handler can `yield*` as an Effect or `await` as a promise. It starts only then. */
export interface Call<A, R = never> extends Effect<A, Error, R>, PromiseLike<A> {}

export interface GenerateOptions<Out> {
  readonly prompt: Prompt
  readonly instructions?: string | undefined
  readonly output?: Schema<Out, any> | undefined
  readonly model?: Model | undefined
}

export interface RunAgentOptions {
  readonly prompt: Prompt
  readonly input?: unknown
  /** Says whom or what the call is for, such as a customer's id. A later attempt then goes by it, and not by the tools and the `toolsContext`. */
  readonly key?: string
}

/** What every handler knows about the task that it works for. */
export interface TaskContext<Context = unknown> extends RunKey {
  readonly taskId: string
  /** From 1. */
  readonly attempt: number
  /** The run's `context`. */
  readonly context: Context
  /** Aborts on a timeout, a cancellation or a shutdown. */
  readonly signal: AbortSignal
  /** Asks a model, under the task's policy and budget. A stored reply to the same question is used again. */
  readonly generate: <Out = string>(options: GenerateOptions<Out>) => Call<Out>
  /** Runs an agent inside this task, under the task's policy and budget. It cannot wait for a person or a client. */
  readonly runAgent: <A extends AnyAgent>(
    agent: A,
    options: RunAgentOptions
  ) => Call<OutputOf<A>, Exclude<RequirementsOf<A>, Model>>
}

export interface BindingContext<In = unknown, Context = unknown> extends TaskContext<Context> {
  readonly input: In
}

export interface ReducerContext<In = unknown, Context = unknown> extends BindingContext<In, Context> {
  /** How each task of `after` and `afterTree` ended. */
  readonly settled: Readonly<Record<string, Settled>>
  /** Queues tasks, which are stored together with this task's output. */
  readonly spawn: (requests: ReadonlyArray<SpawnRequest>) => void
  /** A channel's notes with ids above `afterSequence`, oldest first: all of them, unless there is a `limit`. */
  readonly readChannel: (channel: string, afterSequence?: number, limit?: number) => Call<ReadonlyArray<Note>>
  readonly readClaims: (channel: string) => Call<Claims>
  /** Queues a note. Like the next two, it is stored together with this task's output, so no replay doubles it. */
  readonly post: (note: NoteInput) => void
  /** Puts keys on offer. From then on, only keys on offer can be claimed in that channel. */
  readonly offerClaims: (channel: string, keys: ReadonlyArray<string>) => void
  /** Takes back every claim in a channel, or only those of `holders`. */
  readonly freeClaims: (channel: string, holders?: ReadonlyArray<string>) => void
  /** A dependency's output as it is stored, before its Schema decodes it. It can be part of any other output. */
  readonly storedOutputOf: (taskId: string) => unknown
  /** The results that came from one binding's tasks, with that binding's output type. It throws for a binding that the definition lacks. */
  readonly resultsOf: <B extends AnyReducer | AnyAgent>(
    binding: B
  ) => Array<{ readonly id: string } & Result<OutputOf<B>>>
}

export interface ToolContext<Context = unknown, ToolsContext = unknown> extends TaskContext<Context> {
  readonly toolCallId: string
  /** The same whenever this call is run again, and when the model repeats it after it failed. */
  readonly idempotencyKey: string
  /** The agent's `toolsContext`. */
  readonly toolsContext: ToolsContext
}

/** A Standard Schema that also offers JSON Schema, such as one of Zod 4. */
export interface StandardSchema<A> {
  readonly "~standard": {
    readonly validate: (value: unknown) => StandardResult<A> | Promise<StandardResult<A>>
    readonly jsonSchema: { readonly input: (options: { readonly target: "draft-07" }) => Record<string, unknown> }
  }
}

export type StandardResult<A> =
  | { readonly value: A; readonly issues?: undefined }
  | {
      readonly issues: ReadonlyArray<{
        readonly message: string
        readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined
      }>
    }

export interface Tool<Args = unknown, Result = unknown, R = never, Context = unknown, ToolsContext = unknown> {
  readonly description: string
  /** Must describe an object. Without it the tool takes no arguments. */
  readonly parameters?: Schema<Args, any> | StandardSchema<Args> | undefined
  /** Encodes what `execute` returns, and checks a result that a client or a person gives. */
  readonly result?: Schema<Result, any> | undefined
  /** Without it the client runs the tool, and the task waits for `clientToolResults`. */
  readonly execute?: ((args: Args, context: ToolContext<Context, ToolsContext>) => Handled<Result, R>) | undefined
  readonly needsApproval?:
    | boolean
    | ((args: Args, context: ToolContext<Context, ToolsContext>) => Handled<boolean, R>)
    | undefined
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

export type AnyTool = Tool<any, any, any, any, any>

export type Tools = Readonly<Record<string, AnyTool>>

type Spawns = ReadonlyArray<SpawnRequest> | undefined | void

/** Answers a task's final failure with clean-up tasks. */
export type OnFailure<In, R> = (error: TaskError, context: BindingContext<In, any>) => Handled<Spawns, R>

export interface BindingOptions<In, Out> {
  /** Stored with each run, which then resumes only under the same one. Defaults to "1". */
  readonly version?: string | undefined
  readonly input?: Schema<In, any> | undefined
  readonly output?: Schema<Out, any> | undefined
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

export interface Reducer<In = unknown, Out = unknown, R = never, Context = unknown> extends BindingOptions<In, Out> {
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
  context: TaskContext<any> & { readonly maxTokens: number }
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

export interface AgentOptions<In, Out> extends BindingOptions<In, Out> {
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
> extends AgentOptions<In, Out> {
  readonly tools?: T | undefined
  /** Defaults to the `Model` service. */
  readonly model?: M | undefined
  readonly verify?: Verify<In, Out, R> | undefined
  readonly spawn?: Spawn<In, Out, R> | undefined
  readonly window?: WindowRule<R> | undefined
  readonly onFailure?: OnFailure<In, R> | undefined
}

export type AnyReducer = Reducer<any, any, any, any>

export type AnyAgent = Agent<any, any, any, Tools, Model | undefined>

export type AnyBinding = AnyReducer | AnyAgent
