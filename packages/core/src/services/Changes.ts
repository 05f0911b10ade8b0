import * as Effect from "effect/Effect"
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
  const [journal, scope] = [yield* Journal, yield* Effect.scope]
  const [{ pollInterval }, after] = [yield* Timing, yield* Timeouts]
  const noticed = Effect.unsafeMakeLatch()
  const notify = () => noticed.unsafeOpen()
  const next = Effect.map(noticed.await, () => noticed.unsafeClose())
  let isWatching = false
  let cancelPoll: (() => void) | undefined
  const poll = () => {
    cancelPoll = undefined
    notify()
  }
  return Effect.suspend(() => {
    if (isWatching) {
      // A poll that is set stays so, as cancelling it would come between a notice and its reader.
      if (pollInterval < Infinity) cancelPoll ??= after(pollInterval, poll)
      return next
    }
    isWatching = true
    const ended = end ? Effect.forkScoped(Effect.interruptible(Effect.map(end, notify))) : Effect.void
    const unset = Effect.addFinalizer(() => Effect.sync(() => cancelPoll?.()))
    return Scope.extend(Effect.all([ended, unset, journal.watch(run, change, notify)], { discard: true }), scope)
  })
})
