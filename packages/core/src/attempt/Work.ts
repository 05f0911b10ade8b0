import * as Effect from "effect/Effect"
import type { NewTasks } from "../definition/NewTasks.ts"
import type { Write } from "../domain/Board.ts"
import type { Unread } from "../domain/Command.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import type { Abort } from "../runtime/Abort.ts"
import type { Execution } from "../runtime/Execution.ts"
import * as Memory from "../values/Memory.ts"

export interface Done {
  readonly output: unknown
  readonly spawns: NewTasks
  readonly writes?: ReadonlyArray<Write>
}

/** The part of an attempt that differs between a reducer and an agent. `run` comes again after `hear`. */
export interface Work {
  readonly run: (abort: Abort) => Effect.Effect<Done, unknown>
  readonly hear: (unread: Unread) => Effect.Effect<void>
}

/** The stored outputs of the attempt's `results`, in their order. */
export const outputsOf = (
  { attempt, port }: Execution,
  excess = Memory.excess("read", attempt.resultsLength)
): Effect.Effect<ReadonlyArray<string>, InvalidValue> => {
  if (excess === undefined) return port.bodies(attempt.results.map(({ output }) => output))
  const message = `The outputs that it depends on hold ${excess}. Join them in stages, or pass references instead.`
  return new InvalidValue({ message })
}
