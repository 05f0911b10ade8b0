import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Token } from "../definition/Options.ts"
import { Abort } from "../runtime/Abort.ts"
import { CurrentRun } from "../runtime/CurrentRun.ts"
import { errorOf, type Execution } from "../runtime/Execution.ts"
import { invoke, isPromise } from "../runtime/Handler.ts"

/** Passes a reply's text to `onToken`. What that returns runs in the attempt's context, and may go on until the layer closes. */
export const textObserver = (execution: Execution, onToken: (token: Token) => unknown) =>
  Effect.zipWith(FiberSet.runtime(execution.definition.observers)<never>(), CurrentRun, (fork, { call, follow }) => {
    const { run, taskId } = execution.attempt
    let hasFailed = false
    const warn = (thrown: unknown) => {
      if (hasFailed) return Effect.void
      hasFailed = true
      return Effect.logWarning(`onToken failed: ${errorOf(execution, thrown).message}`)
    }
    // A reply comes in many pieces, so only an Effect gets a fiber.
    const finish = (returned: unknown): unknown => {
      if (!Effect.isEffect(returned)) return isPromise(returned) && follow(returned).then(finish).catch(fail)
      return fork(
        Effect.catchAll(
          invoke(() => returned, new Abort(0)),
          warn
        )
      )
    }
    const fail = (thrown: unknown) => void fork(warn(thrown))
    return (text: string): void => {
      try {
        finish(call(() => onToken({ scope: run.scope, runId: run.runId, taskId, text })))
      } catch (thrown) {
        fail(thrown)
      }
    }
  })
