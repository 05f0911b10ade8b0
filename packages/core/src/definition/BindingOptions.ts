// The options of bindings and tools whose types depend on no Schema.
import type { DurationInput } from "effect/Duration"
import type { Effect } from "effect/Effect"
import type { Facet } from "../domain/Facet.ts"
import type { Message } from "../domain/Message.ts"
import type { OnBudget, Replay } from "../domain/Policy.ts"
import type { RateLimit } from "../domain/RateLimit.ts"
import type { RunKey } from "../domain/Run.ts"
import type { Model, ProviderTool } from "../ports/Model.ts"
import type { BindingRetry, Blackboard, Budget, Policy } from "./TaskOptions.ts"

/** What every handler may return: a value, a promise or an Effect. */
export type Handled<A, R = never> = Effect<A, unknown, R> | Promise<A> | PromiseLike<A> | A

/** Work that a handler can `yield*` as an Effect or `await` as a promise. It starts only then. */
export interface Call<A, E = never, R = never>
  extends Effect<A, E, R>, Pick<Promise<A>, "then" | "catch" | "finally"> {}

type LimitOn<Input> = RateLimit<{ readonly scope: string; readonly input: Input }> | undefined

/** A tool's options, but for its Schemas and handlers. */
export interface ToolOptions<Input = any> {
  readonly description: string
  /** Denies a call that has waited this long. Defaults to the agent's, then the definition's. */
  readonly approvalTimeout?: DurationInput | undefined
  /** Running a call twice does no harm, so one that was cut off is simply run again. */
  readonly idempotent?: boolean | undefined
  /** Not counting the time that it waits. For a tool that the client runs, it bounds the wait for the result. */
  readonly timeout?: DurationInput | undefined
  /** The most calls at once, over all of the definition's runs in this process. */
  readonly concurrency?: number | undefined
  /** Holds over the whole fleet. A key function's `input` is the call's arguments. */
  readonly rateLimit?: LimitOn<Input>
  /** The most calls in one task. */
  readonly maxCalls?: number | undefined
  /** What each call adds to the budgets. */
  readonly cost?: { readonly usd: number } | undefined
  /** The most characters of a result that the model sees. Defaults to 50,000. */
  readonly maxResultLength?: number | undefined
}

/** A binding's options, but for its Schemas and handlers. */
export interface BindingOptions<Input = any> {
  /** Stored with each run, which then resumes only under the same one. Defaults to "1". */
  readonly version?: string | undefined
  /** Other versions whose runs this one can carry on. */
  readonly accepts?: ReadonlyArray<string> | undefined
  /** The most live attempts of this binding in one run. */
  readonly concurrency?: number | undefined
  /** Limits its attempts over the whole fleet. */
  readonly rateLimit?: LimitOn<Input>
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

export interface AgentOptions<Input = any> extends BindingOptions<Input> {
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
