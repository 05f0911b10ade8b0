import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Tracer from "effect/Tracer"
import type { Definition } from "../definition/Definition.ts"
import { timingOf } from "../definition/Timing.ts"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move } from "../domain/Command.ts"
import { keyOf } from "../domain/Run.ts"
import { Abort } from "../runtime/Abort.ts"
import type { AttemptPort } from "../runtime/AttemptPort.ts"
import { CurrentRun, framesOf } from "../runtime/CurrentRun.ts"
import { givenTo, run } from "./Attempt.ts"
import { type Code, codeOf } from "./TaskRunner.ts"

/** An attempt that runs away from its driver. */
export interface HostedAttempt {
  /** Whether it ended by itself, having told its run how. Otherwise it was stopped, and is lost. */
  readonly ended: Effect.Effect<boolean>
  /** Lets an agent, or a handler with steps, stop at its next step boundary. */
  readonly drain: () => void
  /** Aborts its signal and interrupts it. A promise that ignores the signal is waited for `grace` milliseconds. */
  readonly stop: (reason: string, grace: number) => void
}

/** A definition's code, as a runner on another machine hosts it. Attempts, moves and replies are JSON, and opaque. */
export interface Host {
  readonly code: Code
  /** The milliseconds that a drain lets live attempts go on. */
  readonly drainGrace: number
  /** Starts an attempt in the context and the scope of the definition's layer. */
  readonly start: (attempt: Attempt, port: Omit<AttemptPort, "abort">, parent?: Tracer.AnySpan) => HostedAttempt
}

/** The bodies that an attempt reads before anything else, for a runner that fetches them in one trip. */
export const firstBodies = (attempt: Attempt): ReadonlyArray<number> => [
  ...givenTo(attempt),
  ...attempt.results.map(({ output }) => output)
]

/** Whether the attempt can stop there, and go on elsewhere. */
const isBoundary = (move: Move) => {
  if (move._tag === "Admit") return move.draft.event.thread === undefined
  if (move._tag === "Begin") return !move.isNested
  const isWait = move._tag === "AwaitOffer" || (move._tag === "Await" && move.idle !== undefined)
  return (isWait || move._tag === "Step") && move.mayPark
}

type Fork = (effect: Effect.Effect<void>) => Fiber.RuntimeFiber<void>

export const hostOf = (definition: Definition, fork: Fork): Host => {
  const { abortGrace, drainGrace } = timingOf(definition.options)
  const start: Host["start"] = (attempt, port, parent) => {
    const abort = new Abort(abortGrace)
    let draining = false
    const ask: AttemptPort["ask"] = (move) =>
      Effect.suspend(() => (draining && isBoundary(move) ? Effect.succeed({ _tag: "Pause" }) : port.ask(move)))
    const work = Effect.suspend(() => run(definition, attempt, { ...port, ask, abort })).pipe(
      Effect.provideService(CurrentRun, framesOf(attempt.run.uid)),
      Effect.annotateLogs({ ...keyOf(attempt.run), taskId: attempt.taskId })
    )
    const fiber = fork(parent ? Effect.withParentSpan(work, parent) : work)
    return {
      ended: Effect.map(Fiber.await(fiber), Exit.isSuccess),
      drain: () => void (draining = true),
      stop: (reason, grace) => {
        fiber.unsafeInterruptAsFork(fiber.id())
        abort.abort(new Error(reason), grace)
      }
    }
  }
  return { code: codeOf(definition), drainGrace, start }
}
