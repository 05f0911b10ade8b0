import { Model, type RunEvent } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import type { Callbacks, Turn } from "./Types.ts"

const isMessage = (body: unknown): body is Model.AssistantMessage => typeof body === "object" && body !== null

const turnOf = (event: RunEvent): Turn | undefined => {
  if (event.type === "model.failed" && event.thread === undefined && event.error._tag === "ModelRefusal") {
    const { error, sequence, taskId, usage } = event
    return { agent: taskId, sequence, text: "", calls: [], usage, refusal: error.message }
  }
  if (event.type !== "model.replied" || event.thread !== undefined || !isMessage(event.body)) return undefined
  const { content } = event.body
  const calls = content.flatMap((part) => (part.type === "tool-call" ? [Struct.pick(part, "name", "arguments")] : []))
  return { agent: event.taskId, sequence: event.sequence, text: Model.textOf(content), calls, usage: event.usage }
}

const isRunnable = (value: unknown): value is Effect.Effect<unknown, unknown> => Effect.isEffect(value)

const call = <A>(callback: ((value: A) => unknown) | undefined, value: A | undefined) =>
  callback === undefined || value === undefined
    ? Effect.void
    : Effect.promise(async () => callback(value)).pipe(
        Effect.flatMap((result) => (isRunnable(result) ? result : Effect.void)),
        Effect.catchAllCause((cause) => Effect.logWarning("A callback of the colony failed.", cause))
      )

/** Feeds the callbacks until the run is at rest. If the stream fails, so does `result`, which says why. */
const feed = (events: Stream.Stream<RunEvent, unknown>, { onEvent, onTurn }: Callbacks) =>
  onEvent || onTurn
    ? Effect.ignore(
        Stream.runForEach(events, (event) => Effect.zipRight(call(onEvent, event), call(onTurn, turnOf(event))))
      )
    : Effect.void

/** Starts to feed a run's events to its callbacks. */
export type Follow = (events: Stream.Stream<RunEvent, unknown>, callbacks: Callbacks) => Effect.Effect<Fiber<void>>

/** The callbacks run with the services of the layer that builds this, and end with its scope. */
export const follower: Effect.Effect<Follow, never, Scope> = Effect.zipWith(
  Effect.runtime(),
  Effect.scope,
  (runtime, scope): Follow =>
    (events, callbacks) =>
      Effect.forkIn(Effect.provide(Effect.interruptible(feed(events, callbacks)), runtime), scope)
)
