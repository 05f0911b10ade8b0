import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Abort } from "./Abort.ts"
import type { Handled } from "./Bindings.ts"

/** A promise can't be stopped, so an interruption waits a while for it, and then leaves it behind. */
const awaited = <A>(promise: PromiseLike<A>, abort: Abort) => {
  const outcome = Promise.resolve(promise).then(Effect.succeed, Effect.fail)
  const settled = Effect.promise(() => outcome)
  return Effect.flatMap(
    Effect.onInterrupt(settled, () =>
      abort.grace > 0
        ? Effect.timeoutOption(Effect.interruptible(settled), abort.grace).pipe(
            Effect.forkDaemon,
            Effect.flatMap((fiber) => fiber.await)
          )
        : Effect.void
    ),
    (effect): Effect.Effect<A, unknown> => effect
  )
}

// The definition's layer requires every service of its handlers, and attempts run in that layer's context.
const isEffect = <A>(handled: Handled<A, any>): handled is Effect.Effect<A, unknown> => Effect.isEffect(handled)

const isPromise = <A>(handled: PromiseLike<A> | A): handled is PromiseLike<A> => Predicate.isPromiseLike(handled)

const toEffect = <A>(handled: Handled<A, any>, abort: Abort): Effect.Effect<A, unknown> => {
  if (isEffect(handled)) return handled
  const plain = handled as PromiseLike<A> | A
  return isPromise(plain)
    ? Effect.flatMap(awaited(plain, abort), (value) => toEffect(value, abort))
    : Effect.succeed(plain)
}

/** Turns a throw, a defect or a self-interruption into a failure, with what was thrown. */
export const contained = <A, R>(effect: Effect.Effect<A, unknown, R>): Effect.Effect<A, unknown, R> =>
  Effect.catchAllCause(effect, (cause) => Effect.fail(Cause.squash(cause)))

/** Calls user code, whichever kind of thing it returns. */
export const invoke = <A>(handler: () => Handled<A, any>, abort: Abort): Effect.Effect<A, unknown> =>
  contained(Effect.suspend(() => toEffect(handler(), abort)))
