// A fast path. A fiber and a scope cost more than a short reducer does, so one that returns a plain value gets neither.
import * as Effect from "effect/Effect"
import type { Definition } from "../definition/Definition.ts"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move } from "../domain/Command.ts"
import { Limits } from "../domain/Limits.ts"
import type { AttemptPort } from "../runtime/AttemptPort.ts"
import type { framesOf } from "../runtime/CurrentRun.ts"
import { contained, isValue } from "../runtime/Handler.ts"
import * as Codec from "../values/Codec.ts"
import { completionOf, givenTo, isTimed, needsReply, open, perform } from "./Attempt.ts"
import { reducerCall } from "./ReducerTask.ts"
import type { Work } from "./Work.ts"

/**
 * Calls a reducer now, if `atHand` has all that it reads. It gives the move that completes the task, or else the rest of
 * the attempt, or nothing if it made no call.
 */
export const callNow = (
  definition: Definition,
  attempt: Attempt,
  port: AttemptPort,
  atHand: (sequences: ReadonlyArray<number>) => ReadonlyArray<string> | undefined,
  frames: ReturnType<typeof framesOf>
): Move | Effect.Effect<void> | undefined => {
  const reducer = "reducer" in attempt.plan ? definition.reducers.get(attempt.plan.reducer) : undefined
  if (!reducer || isTimed(attempt) || definition.tracing !== "off" || attempt.resultsLength > Limits.valueBytes)
    return undefined
  const [given, outputs] = [atHand(givenTo(attempt)), atHand(attempt.results.map(({ output }) => output))]
  const opened = given && Codec.attempt(() => open(definition, attempt, port, given))
  if (!outputs || opened?._tag !== "Right") return undefined
  const execution = opened.right
  const rest = (run: Work["run"]) => perform(execution, Effect.succeed({ run, hear: () => Effect.void }))
  try {
    const { call, done, execute } = reducerCall(execution, reducer, outputs, port.abort)
    const returned = frames.call(execute)
    const ended = isValue(returned) && done(returned)
    if (ended && !needsReply(execution, ended)) return completionOf(execution, ended)
    const awaited = call.run(() => returned)
    return rest(() => Effect.map(awaited, done))
  } catch (thrown) {
    return rest(() => contained(Effect.fail(thrown)))
  }
}
