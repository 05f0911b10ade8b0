// The types of `step`, `sleep`, `receive` and `runChild`.
import type { DurationInput } from "effect/Duration"
import type { Effect } from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { InvalidGraph, InvalidInput } from "../domain/RunErrors.ts"
import type * as Errors from "../domain/TaskErrors.ts"
import type { AnySchema, Read, Written } from "../values/SchemaTypes.ts"
import type { Call } from "./BindingOptions.ts"
import type { ChildDefinition, ChildOptions } from "./ChildDefinition.ts"
import type { FailureIn, Resolved, ServicesIn, Stored } from "./Infer.ts"
import type { BindingRetry } from "./TaskOptions.ts"

export interface StepContext {
  /** The same for every try of this step, until its task starts afresh. */
  readonly idempotencyKey: string
  /** From 1, under the step's own `retry`. */
  readonly attempt: number
  /** Aborts on a timeout, a cancellation or a shutdown. */
  readonly signal: AbortSignal
}

export interface StepOptions<Err = AnySchema | undefined> {
  /** The failures that come back as they were, fields and all. Any other comes back as a `StoredError`. */
  readonly error?: Err | undefined
  /** Running it twice does no harm, so one that was cut off is simply run again. */
  readonly idempotent?: boolean | undefined
  readonly retry?: Omit<BindingRetry, "fresh"> | undefined
  /** For each try. */
  readonly timeout?: DurationInput | undefined
}

type StoredAs<E> = E extends { readonly _tag: infer Tag extends string } ? Errors.StoredError<Tag> : never

/** What a step fails with, given what its Effect does and its `error` Schema. */
export type StepError<E = never, Err = undefined> =
  | Read<Err, never>
  | StoredAs<Exclude<E, Read<Err, never>>>
  | Errors.StoredError
  | InvalidInput
  | Errors.PolicyViolation

export interface StepFunction {
  <Output extends AnySchema, E = never, R = never, Err extends AnySchema | undefined = undefined>(
    name: string,
    run: (
      context: StepContext
    ) => Effect<NoInfer<Written<Output>>, E, R> | NoInfer<PromiseLike<Written<Output>> | Written<Output>>,
    options: StepOptions<Err> & { readonly output: Output }
  ): Call<Read<Output>, StepError<E, Err> | Errors.InvalidValue, Exclude<R, Scope>>
  <Returned, Err extends AnySchema | undefined = undefined>(
    name: string,
    run: (context: StepContext) => Returned,
    options?: StepOptions<Err> & { readonly output?: undefined }
  ): Call<Stored<Resolved<Returned>>, StepError<FailureIn<Returned>, Err>, ServicesIn<Returned>>
}

export interface ReceiveOptions<S = AnySchema | undefined> {
  /** Defaults to the receive's name. */
  readonly topic?: string | undefined
  readonly schema?: S | undefined
  readonly timeout?: DurationInput | undefined
}

export type RunChildError =
  | InvalidInput
  | InvalidGraph
  | Errors.InvalidValue
  | Errors.BudgetExceeded
  | Errors.PolicyViolation

/** What a reducer and a tool can put on record. Each takes a name that is its own within the handler. */
export interface Durable {
  /** Runs a side effect once, and gives its stored result on every later pass. */
  readonly step: StepFunction
  /** Waits for a time or until a date, with no process kept busy. */
  readonly sleep: (name: string, until: DurationInput | Date) => Call<void, InvalidInput>
  /** Takes the oldest value that was sent to its topic, or waits for one. */
  readonly receive: <S extends AnySchema | undefined = undefined>(
    name: string,
    options?: ReceiveOptions<S>
  ) => Call<Read<S>, Errors.ReceiveTimeout | Errors.InvalidValue | InvalidInput>
  /** Starts a run in the same scope, and gives its snapshot once it has ended, in whichever way. */
  readonly runChild: <Given, Result>(
    name: string,
    definition: ChildDefinition<Given, Result>,
    options: NoInfer<Given> & ChildOptions
  ) => Call<Result, RunChildError>
}
