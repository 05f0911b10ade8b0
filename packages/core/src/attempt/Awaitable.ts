import type * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"
import type { Call } from "../definition/BindingOptions.ts"

/** Lets a handler `yield*` an Effect, or `await` it through `launch`. */
export class Awaitable<A, E> extends Effectable.Class<A, E> implements Call<A, E> {
  private promise: Promise<A> | undefined

  constructor(
    private readonly effect: Effect.Effect<A, E>,
    private readonly call: { launch(effect: Effect.Effect<A, E>): Promise<A> }
  ) {
    super()
  }

  commit() {
    return this.effect
  }

  // oxlint-disable-next-line unicorn/no-thenable -- one context serves both Effect and async handlers
  then<B = A, C = never>(
    onValue?: ((value: A) => B | PromiseLike<B>) | null,
    onError?: ((error: unknown) => C | PromiseLike<C>) | null
  ): Promise<B | C> {
    // A handler that has only just been called may have no scope yet.
    this.promise ??= Promise.resolve().then(() => this.call.launch(this.effect))
    return this.promise.then(onValue, onError)
  }

  catch<C = never>(onError?: ((error: unknown) => C | PromiseLike<C>) | null) {
    return this.then(undefined, onError)
  }

  finally(onEnd?: (() => void) | null) {
    return this.then().finally(onEnd)
  }
}
