import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { Definition } from "../definition/Definition.ts"
import type { Attempt } from "../domain/Attempt.ts"
import type { RunRef } from "../domain/Run.ts"
import type { AttemptPort } from "../runtime/AttemptPort.ts"
import { memoize } from "../values/Memoize.ts"

/** What a runner must have to take a definition's attempts. */
export interface Code {
  readonly definition: string
  readonly version: string
  /** `group` is the binding's `runOn`. */
  readonly bindings: ReadonlyArray<Readonly<{ name: string; version: string; group?: string | undefined }>>
}

/** Where one driver's attempts run. Without `availability` there is always a free slot. */
export interface Slots {
  /** Whether a slot is free for the binding now, or else a sentence that says why no runner can take it at all. */
  readonly availability?: (binding: string) => boolean | string
  /** Takes the free slot for a task whose start is about to be stored. Closing the scope gives back those never used. */
  readonly reserve?: (taskId: string, binding: string) => void
  /**
   * Runs the attempt in its slot, at most once, and frees the slot. It ends when the attempt has. If it fails, the
   * attempt counts as lost, and follows the crash rules. Interrupting it stops the attempt.
   */
  readonly run: (attempt: Attempt, port: AttemptPort) => Effect.Effect<void, unknown>
}

/** Decides where attempts run. Only a definition that has a binding with `runOn` must be given one. */
export interface TaskRunner {
  /** A driver calls this as it starts, in its own scope. Call `changed` whenever `availability` may have. */
  readonly open: (driver: {
    readonly run: RunRef
    readonly code: Code
    readonly changed: () => void
    readonly runHere: Slots["run"]
  }) => Effect.Effect<Slots, never, Scope>
}

export const TaskRunner = Context.GenericTag<TaskRunner>("@effect-swarm/core/TaskRunner")

export const local: TaskRunner = { open: ({ runHere }) => Effect.succeed({ run: runHere }) }

/** Runs every attempt in a fiber beside its driver, whatever its `runOn`. */
export const layerLocal: Layer.Layer<TaskRunner> = Layer.succeed(TaskRunner, local)

export const codeOf = memoize(({ agents, reducers, ...definition }: Definition): Code => ({
  definition: definition.name,
  version: definition.version,
  bindings: [...agents, ...reducers].map(([name, { runOn, version = "1" }]) => ({ name, version, group: runOn }))
}))
