import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Token } from "../definition/Options.ts"
import { keyOf } from "../domain/Run.ts"
import { Abort } from "../runtime/Abort.ts"
import { errorOf, type Execution } from "../runtime/Execution.ts"
import { invoke } from "../runtime/Handler.ts"

/** Passes a reply's text to `onToken`. What that returns runs in the attempt's context, and may go on until the layer closes. */
export const textObserver = (execution: Execution, onToken: (token: Token) => unknown) =>
  Effect.map(FiberSet.runtime(execution.definition.observers)<never>(), (fork) => {
    const { run, taskId } = execution.attempt
    let hasFailed = false
    const warn = (thrown: unknown) => {
      if (hasFailed) return Effect.void
      hasFailed = true
      return Effect.logWarning(`onToken failed: ${errorOf(execution, thrown).message}`)
    }
    return (text: string): void =>
      void fork(
        Effect.catchAll(
          invoke(() => onToken({ ...keyOf(run), taskId, text }), new Abort(0)),
          warn
        )
      )
  })
