import type * as Effect from "effect/Effect"
import type { Write } from "../domain/Board.ts"
import type { Abort } from "./Abort.ts"
import type { Planner } from "./Planner.ts"
import type { Session } from "./Session.ts"

export interface Done {
  readonly output: unknown
  readonly spawns: Planner
  readonly writes?: ReadonlyArray<Write>
}

/** The part of an attempt that differs between a reducer and an agent. `work` may begin as it is called, and again after `hear`. */
export interface Job {
  readonly work: (abort: Abort) => Effect.Effect<Done, unknown>
  readonly hear: (sequences: ReadonlyArray<number>) => Effect.Effect<void>
}

/** The stored outputs of the attempt's `results`, in their order. */
export const outputsOf = ({ attempt, port }: Session): Effect.Effect<ReadonlyArray<string>> =>
  port.bodies(attempt.results.map(({ output }) => output))
