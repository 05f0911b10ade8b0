import type { Effect } from "effect/Effect"
import type { Move, Reply } from "../domain/Command.ts"
import type { Abort } from "./Abort.ts"

/** All that an attempt can do to its run. If the run can't be reached, the attempt is interrupted. */
export interface Port {
  /**
   * Queues a move, and a completion perhaps as soon as this is called. Moves keep their order, and those queued with no
   * wait between them share a commit.
   */
  readonly post: (move: Move) => Effect<void>
  /** Queues a move, and gives its reply once that is durable. A stale attempt gets none. */
  readonly ask: (move: Move) => Effect<Reply>
  readonly bodies: (sequences: ReadonlyArray<number>) => Effect<ReadonlyArray<string>>
  readonly abort: Abort
}
