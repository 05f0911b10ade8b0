import * as Context from "effect/Context"
import type { Effect } from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Attempt } from "../domain/Attempt.ts"
import type { RunRef } from "../domain/Run.ts"
import type { Port } from "../runtime/AttemptPort.ts"
import type { Workbench } from "../definition/Definition.ts"

/** What a runner must have to take a definition's attempts. */
export interface Code {
  readonly definition: string
  readonly version: string
  /** `group` is the binding's `runOn`. */
  readonly bindings: ReadonlyArray<{
    readonly name: string
    readonly version: string
    readonly group?: string | undefined
  }>
}

/** Places the attempts of one driver. */
export interface Placer {
  /** Whether a slot is free for the binding now, or else a sentence that says why no runner can take it at all. */
  readonly availability: (binding: string) => boolean | string
  /** Takes the free slot for a task whose start is about to be stored. Closing the scope gives back those never used. */
  readonly reserve: (taskId: string, binding: string) => void
  /**
   * Runs the attempt in its slot, at most once, and frees the slot. It ends when the attempt has. If it fails, the
   * attempt counts as lost, and follows the crash rules. Interrupting it stops the attempt.
   */
  readonly run: (attempt: Attempt, port: Port) => Effect<void, unknown>
}

/** Decides where attempts run. Without this service, each runs in a fiber beside its driver. */
export interface TaskRunner {
  /** A driver calls this as it starts, in its own scope. Call `changed` whenever `availability` may have. */
  readonly open: (run: RunRef, code: Code, changed: () => void) => Effect<Placer, never, Scope>
}

export const TaskRunner = Context.GenericTag<TaskRunner>("@effect-swarm/core/TaskRunner")

export const codeOf = ({ agents, name, reducers, version }: Workbench): Code => ({
  definition: name,
  version,
  bindings: [...agents, ...reducers].map(([binding, { runOn, version: own = "1" }]) => ({
    name: binding,
    version: own,
    group: runOn
  }))
})
