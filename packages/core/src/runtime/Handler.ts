import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import { toTaskError } from "../domain/TaskErrors.ts"
import type { Abort } from "./Abort.ts"
import type { Handled } from "../definition/Bindings.ts"

const failWith = (thrown: unknown): Effect.Effect<never, unknown> => {
  try {
    // Some proxies throw at any look, which would bring down whatever handled the failure next.
    void (thrown instanceof Error || Predicate.hasProperty(thrown, "_tag"))
    return Effect.fail(thrown)
  } catch {
    return Effect.fail(toTaskError(thrown))
  }
}

/** A promise can't be stopped, so an interruption waits a while for it, and then leaves it behind. */
const awaited = <A>(promise: PromiseLike<A>, abort: Abort) => {
  const outcome = Promise.resolve(promise).then(Effect.succeed, failWith)
  const settled = Effect.promise(() => outcome)
  // The wait has a fiber of its own, as one that is being interrupted can't time anything out.
  const linger = () =>
    Effect.flatMap(Effect.forkDaemon(Effect.interruptible(Effect.timeoutOption(settled, abort.grace))), Fiber.await)
  return Effect.flatMap(
    Effect.onInterrupt(settled, () => (abort.grace > 0 ? linger() : Effect.void)),
    (effect): Effect.Effect<A, unknown> => effect
  )
}

const isEffect = <A>(handled: Handled<A, any>): handled is Effect.Effect<A, unknown, any> => Effect.isEffect(handled)

const isPromise = <A>(handled: PromiseLike<A> | A): handled is PromiseLike<A> => Predicate.isPromiseLike(handled)

const toEffect = <A>(handled: Handled<A, any>, abort: Abort): Effect.Effect<A, unknown> => {
  // The definition's layer requires every service of its handlers, and attempts run in that layer's context.
  if (isEffect(handled)) return handled as Effect.Effect<A, unknown>
  return isPromise(handled)
    ? Effect.flatMap(awaited(handled, abort), (value) => toEffect(value, abort))
    : Effect.succeed(handled)
}

/** Turns a throw, a defect or a self-interruption into a failure, with what was thrown. */
export const contained = <A, R>(effect: Effect.Effect<A, unknown, R>): Effect.Effect<A, unknown, R> =>
  Effect.catchAllCause(effect, (cause) => Effect.fail(Cause.squash(cause)))

/** Calls user code now, whichever kind of thing it returns, and gives what is left to wait for. */
export const begin = <A>(handler: () => Handled<A, any>, abort: Abort): Effect.Effect<A, unknown> => {
  try {
    return toEffect(handler(), abort)
  } catch (thrown) {
    return failWith(thrown)
  }
}

export const invoke = <A>(handler: () => Handled<A, any>, abort: Abort): Effect.Effect<A, unknown> =>
  contained(Effect.suspend(() => begin(handler, abort)))
