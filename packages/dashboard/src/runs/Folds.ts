import { Fold, type InvalidInput, type Runs, type SwarmStore } from "@effect-swarm/core"
import * as Cache from "effect/Cache"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/** The run's state, at its head or later. It may move on whenever the caller waits. */
export type FoldOf = (head: SwarmStore.RunHead) => Effect.Effect<Fold.Run, Runs.WaitError | InvalidInput>

const longRun = 1000

/** Keeps the folds of the last few long runs, as a page asks for the inbox and the budgets again and again. */
export const make = Effect.fnUntraced(function* (runs: Runs.Runs): Effect.fn.Return<FoldOf> {
  const kept = yield* Cache.make({
    capacity: 8,
    timeToLive: Infinity,
    lookup: ({ runId }: Pick<SwarmStore.RunHead, "runId" | "uid">) => Effect.sync(() => Fold.make(runId))
  })
  return Effect.fnUntraced(function* (head) {
    if (head.sequence < longRun) return yield* runs.fold(head)
    const { apply, run } = yield* kept.get(Data.struct({ runId: head.runId, uid: head.uid }))
    yield* Stream.runForEachChunk(runs.events(head, { afterSequence: run.sequence, follow: false }), (events) => {
      // Another request may be bringing the same fold up to date.
      for (const event of events) if (event.sequence === run.sequence + 1) apply(event)
      return Effect.sleep(0)
    })
    return run
  })
})
