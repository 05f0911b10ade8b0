import type { BindingOptions } from "./definition/BindingOptions.ts"
import type { BindingContext, ReducerContext, Results } from "./definition/Bindings.ts"
import type {
  Annotation,
  Handler,
  Keep,
  Kept,
  Loose,
  Made,
  Marks,
  OutFor,
  Pinpoint,
  SpawnsFor
} from "./definition/Handlers.ts"
import type { Just, SoFar } from "./definition/Infer.ts"
import type { AnyNames } from "./definition/TaskTypes.ts"
import type { TaskError } from "./domain/TaskErrors.ts"
import type { AnySchema, Read, Written } from "./values/SchemaTypes.ts"

export type { Settled } from "./domain/Attempt.ts"
export type { Handled } from "./definition/BindingOptions.ts"
export type { AnyReducer as Any, Reducer, Results } from "./definition/Bindings.ts"
export type { ReducerContext as Context }

/** A reducer, with the types of its Schemas and handlers. */
export interface Typed<Input, Output, Execute, OnFailure, Context, Names>
  extends BindingOptions, Made<"reducer", Context, Names> {
  readonly input?: Input | undefined
  readonly output?: Output | undefined
  readonly execute: Execute
  readonly onFailure?: OnFailure | undefined
}

/** Gives a reducer its types. It changes nothing, so a plain object works too. */
export const make = <
  Input extends AnySchema | undefined = undefined,
  Output extends AnySchema | undefined = undefined,
  Execute = unknown,
  OnFailure = unknown,
  In = unknown,
  Context = unknown,
  Names = AnyNames,
  Again = unknown
>(
  reducer: BindingOptions<NoInfer<Read<SoFar<Input>, any>>> &
    Marks<Again, "execute" | "onFailure", Annotation<Context, In>> &
    Pinpoint<{ onFailure: OnFailure }, Names, Again> & {
      readonly input?: Input | undefined
      readonly output?: Output | undefined
      readonly execute: Handler<
        Results,
        ReducerContext<Read<SoFar<Input>, SoFar<In>>, SoFar<Context>, SoFar<Names>>,
        OutFor<Execute, Written<Output, any>>,
        Again
      > &
        Keep<Execute, Annotation<Context, In>>
      /** Answers a task's final failure with clean-up tasks. */
      readonly onFailure?:
        | (Handler<
            TaskError,
            BindingContext<Read<SoFar<Input>, SoFar<In>>, Loose<Context>>,
            SpawnsFor<OnFailure, Names, Again>,
            Again
          > &
            Keep<OnFailure, Annotation<Context, In>>)
        | undefined
    }
): Typed<Just<Input>, Just<Output>, Kept<Execute>, Kept<OnFailure>, Context, Names> => reducer as never
