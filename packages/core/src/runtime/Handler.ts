import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Scope from "effect/Scope"
import type { Handled } from "../definition/BindingOptions.ts"
import { toTaskError } from "../values/Thrown.ts"
import type { Abort } from "./Abort.ts"
import { CurrentRun } from "./CurrentRun.ts"

const failWith = (thrown: unknown): Effect.Effect<never, unknown> => {
  try {
    // Some proxies throw at any look, which would bring down whatever handled the failure next.
    void (thrown instanceof Error || Predicate.isTagged(thrown, ""))
    return Effect.fail(thrown)
  } catch {
    return Effect.fail(toTaskError(thrown))
  }
}

/** A promise can't be stopped, so an interruption waits a while for it, and then leaves it behind. */
const awaited = <A>(promise: Promise<A>, abort: Abort) =>
  Effect.async<A, unknown>((resume) => {
    const settled = promise.then(
      (value) => resume(Effect.succeed(value)),
      (thrown) => resume(failWith(thrown))
    )
    return Effect.suspend(() => {
      if (abort.grace <= 0) return Effect.void
      // The wait has a fiber of its own, as one that is being interrupted can't time anything out.
      const grace = Effect.timeoutOption(
        Effect.promise(() => settled),
        abort.grace
      )
      return Effect.flatMap(Effect.forkDaemon(Effect.interruptible(grace)), Fiber.await)
    })
  })

const isEffect = <A>(handled: Handled<A, any>): handled is Effect.Effect<A, unknown, any> => Effect.isEffect(handled)

const isPromise = <A>(handled: PromiseLike<A> | A): handled is PromiseLike<A> => Predicate.isPromiseLike(handled)

export const isValue = <A>(handled: Handled<A, any>): handled is A => !isEffect(handled) && !isPromise(handled)

/** Turns a throw, a defect or a self-interruption into a failure, with what was thrown. */
export const contained = <A, R>(effect: Effect.Effect<A, unknown, R>): Effect.Effect<A, unknown, R> =>
  Effect.catchAllCause(effect, (cause) => failWith(Cause.squash(cause)))

/** Where a handler runs. The scope closes as it ends. */
export interface HandlerScope {
  readonly fiber: Fiber.RuntimeFiber<unknown, unknown>
  readonly scope: Scope.Scope
}

/** Calls user code in a scope of its own, whichever kind of thing it returns. */
export const invoke = <A>(
  handler: (within: HandlerScope) => Handled<A, any>,
  abort: Abort
): Effect.Effect<A, unknown> =>
  contained(
    Effect.scopedWith((scope) =>
      Effect.withFiberRuntime<A, unknown>((fiber) => {
        const { call, follow } = Context.get(fiber.currentContext, CurrentRun)
        const settle = (handled: Handled<A, any>): Effect.Effect<A, unknown> => {
          // The definition's layer requires every service of its handlers, and attempts run in that layer's context.
          if (isEffect(handled)) return Scope.extend(handled as Effect.Effect<A, unknown, Scope.Scope>, scope)
          return isPromise(handled) ? Effect.flatMap(awaited(follow(handled), abort), settle) : Effect.succeed(handled)
        }
        try {
          return settle(call(() => handler({ fiber, scope })))
        } catch (thrown) {
          return failWith(thrown)
        }
      })
    )
  )
