// What a handler does with a result takes some turns of the microtask queue to show, and no time on any clock.
import * as Effect from "effect/Effect"

/** Enough for a race to be decided, or for the handler to come to its next step. */
export const turns = 40

export const settle: Effect.Effect<void> = Effect.repeatN(Effect.yieldNow(), turns)
