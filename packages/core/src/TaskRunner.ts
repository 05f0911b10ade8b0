import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import type * as Tracer from "effect/Tracer"
import { hostOf } from "./client/Client.ts"
import type { Attempt } from "./domain/Attempt.ts"
import type { Move } from "./domain/Command.ts"
import { currentRun } from "./scheduler/Labels.ts"
import type * as Swarm from "./Swarm.ts"
import { Abort } from "./runtime/Abort.ts"
import { type Code, codeOf } from "./attempt/TaskRunner.ts"
import type { Port } from "./runtime/AttemptPort.ts"
import * as Runner from "./attempt/Attempt.ts"

export type { Move, Reply } from "./domain/Command.ts"
export { retractionOf } from "./scheduler/LocalPort.ts"
export { type Placer, TaskRunner } from "./attempt/TaskRunner.ts"
export type { Attempt, Code, Port }

/** The move that puts back a task whose attempt never began, so that it needs no reconciliation. */
export const giveBack: Move = { _tag: "Unclaimed" }

/** The bodies that an attempt reads before anything else, for a runner that fetches them in one trip. */
export const firstBodies = ({ content, context, results }: Attempt): ReadonlyArray<number> =>
  [content, context, ...results.map(({ output }) => output)].filter((sequence) => sequence !== undefined)

/** An attempt that runs away from its driver. */
export interface Execution {
  /** Whether it ended by itself, having told its run how. Otherwise it was stopped, and is lost. */
  readonly ended: Effect.Effect<boolean>
  /** Lets an agent stop at its next step boundary. */
  readonly drain: () => void
  /** Aborts its signal and interrupts it. A promise that ignores the signal is waited for `grace` milliseconds. */
  readonly stop: (reason: string, grace: number) => void
}

/** A definition's code, as a runner on another machine hosts it. Attempts, moves and replies are JSON, and opaque. */
export interface Host {
  readonly code: Code
  /** The milliseconds that a drain lets live attempts go on. */
  readonly drainGrace: number
  /** Starts an attempt in the context that the host was made in. */
  readonly start: (attempt: Attempt, port: Omit<Port, "abort">, parent?: Tracer.AnySpan) => Execution
}

const isStep = (move: Move) => move._tag === "Admit" && move.draft.event.thread === undefined

/** Needs the definition's layer, and the services of its handlers. */
export const host = <D extends Swarm.Any>(definition: D): Effect.Effect<Host, never, Effect.Effect.Context<D>> =>
  Effect.zipWith(
    Effect.flatMap(definition, hostOf),
    Effect.runtime<never>(),
    ({ program: { bench }, scheduler }, runtime) => ({
      code: codeOf(bench),
      drainGrace: scheduler.timing.drainGrace,
      start: (attempt, port, parent) => {
        const abort = new Abort(scheduler.timing.abortGrace)
        let draining = false
        const ask: Port["ask"] = (move) =>
          Effect.suspend(() => (draining && isStep(move) ? Effect.succeed({ _tag: "Pause" }) : port.ask(move)))
        const { run, taskId } = attempt
        const fiber = Effect.suspend(() => Runner.run(bench, attempt, { ...port, ask, abort })).pipe(
          Effect.locally(currentRun, run.uid),
          Effect.annotateLogs({ scope: run.scope, runId: run.runId, taskId }),
          (work) => (parent ? Effect.withParentSpan(work, parent) : work),
          Effect.interruptible,
          Runtime.runFork(runtime)
        )
        return {
          ended: Effect.map(Fiber.await(fiber), Exit.isSuccess),
          drain: () => void (draining = true),
          stop: (reason, grace) => {
            fiber.unsafeInterruptAsFork(fiber.id())
            abort.abort(new Error(reason), grace)
          }
        }
      }
    })
  )
