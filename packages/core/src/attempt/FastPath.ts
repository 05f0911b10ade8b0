import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

// A fiber costs more than a short reducer does. So an attempt goes on at once for as long as each step has its result at
// hand, and gets a fiber only for what is left.

export const isDone = <A, E>(step: Effect.Effect<A, E>): step is Exit.Success<A, E> =>
  Exit.isExit(step) && Exit.isSuccess(step)

/** `flatMap`, except that it calls `next` now if the step is done. */
export const andThen = <A, E, B, E2>(
  step: Effect.Effect<A, E>,
  next: (value: A) => Effect.Effect<B, E2>
): Effect.Effect<B, E | E2> => (isDone(step) ? next(step.value) : Effect.flatMap(step, next))
