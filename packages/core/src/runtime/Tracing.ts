import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Tracer from "effect/Tracer"
import type { Definition } from "../definition/Definition.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import { errorOf, type Execution } from "./Execution.ts"

/** A failure as a span may record it. */
class Cleaned<E> extends Error {
  readonly #original: Cause.Cause<E>

  constructor(original: Cause.Cause<E>, { _tag, message, stack }: TaskError) {
    super(message)
    this.name = _tag
    this.stack = stack ?? message
    this.#original = original
  }

  get original() {
    return this.#original
  }
}

/** Runs an effect in a span, if there is a tracer. With an `execution`, the span gets its failure without secrets. */
export const traced =
  (definition: Definition, name: string, options: () => Tracer.SpanOptions, execution?: Execution) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
    if (definition.tracing === "off") return effect
    const inSpan = Effect.withSpan(name, { ...options(), captureStackTrace: false })
    if (!execution) return inSpan(effect)
    return effect.pipe(
      Effect.mapErrorCause((cause) =>
        Cause.isInterruptedOnly(cause)
          ? cause
          : Cause.fail<E | Cleaned<E>>(new Cleaned(cause, errorOf(execution, Cause.squash(cause))))
      ),
      Effect.tapError((error) =>
        error instanceof Cleaned ? Effect.annotateCurrentSpan("error.type", error.name) : Effect.void
      ),
      inSpan,
      Effect.catchAll((error) => (error instanceof Cleaned ? Effect.failCause(error.original) : Effect.fail(error)))
    )
  }

/** Adds prompts, arguments or results to the current span, if the definition asks for them. */
export const traceContent = (definition: Definition, attribute: string, content: () => string): Effect.Effect<void> =>
  definition.tracing === "content" ? Effect.annotateCurrentSpan(attribute, content()) : Effect.void
