import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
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
const graceFor = (settled: Promise<unknown>, { grace }: Abort) => {
  if (grace <= 0) return Effect.void
  // The wait has a fiber of its own, as one that is being interrupted can't time anything out.
  const waited = Effect.timeoutOption(
    Effect.promise(() => settled),
    grace
  )
  return Effect.flatMap(Effect.forkDaemon(Effect.interruptible(waited)), Fiber.await)
}

const isEffect = <A>(handled: Handled<A, any>): handled is Effect.Effect<A, unknown, any> => Effect.isEffect(handled)

export const isPromise = <A>(handled: PromiseLike<A> | A): handled is PromiseLike<A> => Predicate.isPromiseLike(handled)

export const isValue = <A>(handled: Handled<A, any>): handled is A => !isEffect(handled) && !isPromise(handled)

/** Turns a throw, a defect or a self-interruption into a failure, with what was thrown. */
export const contained = <A, R>(effect: Effect.Effect<A, unknown, R>): Effect.Effect<A, unknown, R> =>
  Effect.catchAllCause(effect, (cause) => failWith(Cause.squash(cause)))

/** Where a handler runs. Its scope is made only if someone asks for it, as most handlers never do, and closes as it ends. */
export class HandlerScope {
  hasEnded = false
  /** Ends the handler with this failure, which it never sees: an Effect is interrupted, and a promise is left behind. */
  stop: ((failure: unknown) => void) | undefined
  private made: Scope.CloseableScope | undefined

  constructor(readonly fiber: Fiber.RuntimeFiber<unknown, unknown>) {}

  get scope(): Scope.Scope {
    return (this.made ??= Effect.runSync(Scope.make()))
  }

  close(exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> {
    this.hasEnded = true
    return this.made ? Scope.close(this.made, exit) : Effect.void
  }

  /** Runs the last of the handler. */
  endWith<A>(last: Effect.Effect<A, unknown>): Effect.Effect<A, unknown> {
    if (this.made) return contained(Effect.onExit(last, (exit) => this.close(exit)))
    this.hasEnded = true
    return last
  }
}

/** An Effect can be interrupted alone only in a fiber of its own. */
const stoppable = <A>(within: HandlerScope, effect: Effect.Effect<A, unknown>) =>
  Effect.acquireUseRelease(
    Effect.fork(Effect.interruptible(effect)),
    (fiber) => {
      let stopped: Effect.Effect<never, unknown> | undefined
      const stop = (failure: unknown) => {
        stopped = Effect.fail(failure)
        fiber.unsafeInterruptAsFork(fiber.id())
      }
      within.stop = stop
      return Effect.flatMap(Fiber.await(fiber), (exit) => stopped ?? contained(exit))
    },
    Fiber.interrupt
  )

/** Calls user code in a scope of its own, whichever kind of thing it returns. */
export const invoke = <A>(
  handler: (within: HandlerScope) => Handled<A, any>,
  abort: Abort,
  mayStop = false
): Effect.Effect<A, unknown> =>
  Effect.withFiberRuntime<A, unknown>((fiber) => {
    const { call, follow } = Context.get(fiber.currentContext, CurrentRun)
    const within = new HandlerScope(fiber)
    const awaited = (promise: Promise<A>) =>
      Effect.async<A, unknown>((resume) => {
        const stop = (failure: unknown) => resume(Effect.suspend(() => within.endWith(Effect.fail(failure))))
        within.stop = stop
        const settled = promise.then(
          (value) => resume(Effect.suspend(() => settle(() => value))),
          (thrown) => resume(Effect.suspend(() => within.endWith(failWith(thrown))))
        )
        return Effect.suspend(() =>
          Effect.flatMap(graceFor(settled, abort), () => within.close(Exit.interrupt(fiber.id())))
        )
      })
    const settle = (get: () => Handled<A, any>): Effect.Effect<A, unknown> => {
      try {
        const handled = get()
        // The definition's layer requires every service of its handlers, and attempts run in that layer's context.
        if (isEffect(handled)) {
          const whole = within.endWith(Scope.extend(handled as Effect.Effect<A, unknown, Scope.Scope>, within.scope))
          return mayStop ? stoppable(within, whole) : whole
        }
        return isPromise(handled) ? awaited(follow(handled)) : within.endWith(Effect.succeed(handled))
      } catch (thrown) {
        return within.endWith(failWith(thrown))
      }
    }
    return settle(() => call(() => handler(within)))
  })
