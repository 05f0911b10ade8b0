import * as Effect from "effect/Effect"
import type { Write } from "../domain/Board.ts"
import type { Unread } from "../domain/Command.ts"
import * as Memory from "../values/Memory.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { Planner } from "../definition/NewTasks.ts"
import type { Session } from "../runtime/Execution.ts"

export interface Done {
  readonly output: unknown
  readonly spawns: Planner
  readonly writes?: ReadonlyArray<Write>
}

/** The part of an attempt that differs between a reducer and an agent. `work` may begin as it is called, and again after `hear`. */
export interface Job {
  readonly work: (abort: Abort) => Effect.Effect<Done, unknown>
  readonly hear: (unread: Unread) => Effect.Effect<void>
}

/** The stored outputs of the attempt's `results`, in their order. */
export const outputsOf = (
  { attempt, port }: Session,
  excess = Memory.excess("read", attempt.resultsLength)
): Effect.Effect<ReadonlyArray<string>, InvalidValue> =>
  excess === undefined
    ? port.bodies(attempt.results.map(({ output }) => output))
    : Effect.fail(
        new InvalidValue({
          message: `The outputs that it depends on hold ${excess}. Join them in stages, or pass references instead.`
        })
      )
