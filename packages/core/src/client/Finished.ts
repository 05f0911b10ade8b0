import * as Effect from "effect/Effect"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { AwaitsOwnRun, type InvalidInput, type WaitError } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { worksFor } from "../runtime/CurrentRun.ts"
import { Owner } from "../scheduler/Owner.ts"
import * as Events from "../services/Events.ts"
import { isDue } from "../services/Heads.ts"
import * as StoreClock from "../services/StoreClock.ts"
import type { Services } from "./Services.ts"
import { foldToRead, snapshotOf } from "./Snapshots.ts"
import { takeOver } from "./Takeover.ts"
import { endOf, type OwnDriver, until } from "./Waiting.ts"

/** The run once it has ended. A caller whose own driver left it suspended drives it on when it is due, unless a worker here will. */
export const finishedOf = Effect.fnUntraced(function* (run: RunRef, own: OwnDriver) {
  if (yield* worksFor(run.uid)) return yield* new AwaitsOwnRun(keyOf(run))
  const { definition, workers } = yield* Owner
  let left = yield* Effect.flatMap(own, endOf)
  if (left && isFinished(left.state.control.status)) return yield* snapshotOf({ key: run, ...left, definition })
  let standsBy = left?.state.control.status === "suspended"
  left = undefined
  const look = Effect.fnUntraced(function* (
    head: RunHead
  ): Effect.fn.Return<RunHead | undefined, WaitError | InvalidInput, Services> {
    if (isFinished(head.status)) return head
    if (!standsBy || workers.size > 0 || !isDue(head, yield* StoreClock.now)) return undefined
    const driver = yield* Effect.catchTag(takeOver(head, { mode: "drive" }), "LeaseHeld", "RunFinished", () =>
      Effect.succeed(undefined)
    )
    if (!driver) return undefined
    standsBy = (yield* endOf(driver))?.state.control.status === "suspended"
    return yield* look(yield* Events.headOf(run))
  })
  return yield* snapshotOf(yield* foldToRead(yield* until(run, look)))
})
