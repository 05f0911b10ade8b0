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

/** When a run that waits for a worker gets one. */
export interface Order {
  /** Among the due runs of its scope, the highest goes first. It is a whole number, and 0 by default. */
  readonly priority?: number | undefined
  /** Runs with this key start in order, with at most `concurrency` (1) unfinished at once. Keys are shared by all scopes. */
  readonly queue?: { readonly key: string; readonly concurrency?: number | undefined } | undefined
}

/** What a child is given besides its job. It has its parent's `priority` by default. */
export interface ChildOptions extends Order {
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
