import type { Effect } from "effect/Effect"
import type { Move, Reply } from "../domain/Command.ts"
import { nothing } from "../domain/Usage.ts"
import type { Abort } from "./Abort.ts"

/** All that an attempt can do to its run. If the run can't be reached, the attempt is interrupted. */
export interface AttemptPort {
  /** Queues a move. Moves keep their order, and those queued with no wait between them share a commit. */
  readonly post: (move: Move) => Effect<void>
  /** Queues a move, and gives its reply once that is durable. A stale attempt gets none. */
  readonly ask: (move: Move) => Effect<Reply>
  readonly bodies: (sequences: ReadonlyArray<number>) => Effect<ReadonlyArray<string>>
  readonly abort: Abort
}

/** The move that frees the reservation of a model call whose sender was interrupted before it heard this reply. */
export const retractionOf = (move: Move, reply: Reply): Move | undefined => {
  if (reply._tag !== "Admitted" || move._tag !== "Admit" || move.draft.event.type !== "model.called") return undefined
  const { taskId, thread } = move.draft.event
  const error = { _tag: "Error", message: "The call was interrupted before it was sent." }
  const event = { type: "model.failed", taskId, thread, call: reply.sequence, error, cost: nothing } as const
  return { _tag: "Report", draft: { event } }
}
