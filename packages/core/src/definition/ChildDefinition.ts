import type { Effect } from "effect/Effect"
import type { RunRef } from "../domain/Run.ts"
import type { InvalidInput } from "../domain/RunErrors.ts"
import type { Snapshot } from "../domain/Snapshot.ts"
import type { ContextField } from "./Infer.ts"
import type { Budget, TaskRef } from "./TaskOptions.ts"

/** Text, as a declaration file can't name a symbol that its module has not imported. */
export const ChildId = "~child"

/** What a definition's child is to do. `C` is the Schema of its context. */
export type Job<T, C> = { readonly tasks: ReadonlyArray<T> } & ContextField<C>

/** What a child is given besides its job. */
export interface ChildOptions {
  /** Under a parent that has a budget, it needs a limit on the same measures, here or in its definition. */
  readonly budget?: Budget | undefined
  /** The tasks to bring back. Unset, it is all of them. */
  readonly select?: ReadonlyArray<TaskRef> | undefined
  /** Added to its parent's. */
  readonly labels?: Readonly<Record<string, string>> | undefined
}

/** What `runChild` takes: a definition, a swarm of the Promise API, or a pattern that is built on one. */
export interface ChildDefinition<Given = any, Result = any> {
  readonly [ChildId]: {
    /** Those of its definition. */
    readonly options: any
    /** Makes the options of a run from what `runChild` was given. */
    readonly prepare?: (given: any, parent: RunRef) => Effect<object, InvalidInput>
    /** Makes what `runChild` gives from the snapshot. */
    readonly read?: (snapshot: Snapshot) => unknown
    readonly "~types"?: { readonly given: Given; readonly result: Result }
  }
}
