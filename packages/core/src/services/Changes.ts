import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { Timing } from "../definition/Timing.ts"
import type { RunRef } from "../domain/Run.ts"
import type { Change } from "../ports/SwarmStore.ts"
import { Journal } from "./Journal.ts"

/**
 * Gives an effect that waits for the store's next notice of a change, or for the poll that stands behind it. Notices
 * cost a store's writers something, so they are asked for only at its first use, which does not wait.
 */
export const changesOf = Effect.fnUntraced(function* (run: RunRef, change: Change) {
  const [journal, scope, { pollInterval }] = [yield* Journal, yield* Effect.scope, yield* Timing]
  const noticed = Effect.unsafeMakeLatch()
  let isWatching = false
  return Effect.suspend(() => {
    if (isWatching) return Effect.zipRight(Effect.timeoutOption(noticed.await, pollInterval), noticed.close)
    isWatching = true
    return Scope.extend(
      journal.watch(run, change, () => noticed.unsafeOpen()),
      scope
    )
  })
})
