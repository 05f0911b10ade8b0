import type { OnFailure, Reducer } from "./definition/Bindings.ts"

export type { Settled } from "./domain/Attempt.ts"
export type { AnyReducer as Any, Handled, Reducer, ReducerContext as Context, Results } from "./definition/Bindings.ts"

/** Gives a reducer its types. It changes nothing, so a plain object works too. */
export const make = <In = unknown, Out = unknown, R1 = never, R2 = never, Context = unknown>(
  reducer: Omit<Reducer<In, Out, R1, Context>, "onFailure"> & { readonly onFailure?: OnFailure<In, R2> | undefined }
): NoInfer<Reducer<In, Out, R1 | R2, Context>> => reducer
