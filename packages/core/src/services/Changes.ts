import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Scope from "effect/Scope"
import { Timing } from "../definition/Timing.ts"
import type { RunRef } from "../domain/Run.ts"
import type { Change } from "../ports/SwarmStore.ts"
import { Journal } from "./Journal.ts"
import { Timeouts } from "./Timeouts.ts"

/**
 * Gives an effect that waits for the store's next notice of a change, or for the poll that stands behind it, or for
 * `end`. Notices cost a store's writers something, so they are asked for only at its first use, which does not wait.
 */
export const changesOf = Effect.fnUntraced(function* (run: RunRef, change: Change, end?: Effect.Effect<void>) {
  const [journal, scope, { pollInterval }, after] = [
    yield* Journal,
    yield* Effect.scope,
    yield* Timing,
    yield* Timeouts
  ]
  const noticed = Effect.unsafeMakeLatch()
  const notify = () => noticed.unsafeOpen()
  let isWatching = false
  return Effect.suspend(() => {
    if (isWatching) {
      const cancel = pollInterval < Infinity ? after(pollInterval, notify) : constVoid
      return Effect.ensuring(noticed.await, Effect.map(noticed.close, cancel))
    }
    isWatching = true
    const ended = end ? Effect.forkScoped(Effect.interruptible(Effect.map(end, notify))) : Effect.void
    return Scope.extend(Effect.zipRight(ended, journal.watch(run, change, notify)), scope)
  })
})
