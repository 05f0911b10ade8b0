import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move, Reply, Report } from "../domain/Command.ts"
import type { Admission } from "../domain/Policy.ts"
import { nothing } from "../domain/Usage.ts"
import { Abort } from "../work/Abort.ts"
import type { Port } from "../work/Port.ts"
import * as Runner from "../work/Runner.ts"
import type { Workbench } from "../work/Workbench.ts"
import type { Bodies } from "./Bodies.ts"
import type { Budgets } from "./Budgets.ts"
import type { Lease } from "./Lease.ts"
import type { DriverError, Envelope, Signal } from "./Signal.ts"
import { persist, type Timing } from "./Timing.ts"

/** The `uid` of the run that the current fiber works for. */
export const currentRun = FiberRef.unsafeMake<string | undefined>(undefined)

/** What attempts need of their driver. */
export interface Host {
  readonly bench: Workbench
  readonly timing: Timing
  readonly lease: Lease
  readonly bodies: Bodies
  readonly budgets: Budgets | undefined
  readonly sharedBudgets: () => ReadonlyArray<Admission>
  readonly signal: (signal: Signal) => void
}

const untilStopped = Effect.interruptible(Effect.never)

const portOf = (host: Host, { start, taskId }: Attempt, abort: Abort): Port => {
  const { budgets, lease, signal } = host
  const envelopeOf = (move: Move, reply?: Envelope["reply"]): Envelope => ({
    _tag: "Command",
    command: { _tag: "Attempt", taskId, start, move },
    reply
  })
  const send = (move: Move) => signal(envelopeOf(move))
  const report = (draft: Report) => send({ _tag: "Report", draft })

  /** A failure of the store is the driver's, never the task's. */
  const orStop = <A>(effect: Effect.Effect<A, DriverError>) =>
    Effect.catchAll(effect, (error) =>
      Effect.zipRight(
        Effect.sync(() => signal({ _tag: "Failure", error })),
        untilStopped
      )
    )

  /** Frees the reservation of a model call whose sender was interrupted before it heard that it could go ahead. */
  const giveBack = (move: Move, reply: Reply) => {
    if (reply._tag !== "Admitted" || move._tag !== "Admit" || move.draft.event.type !== "model.called") return
    const error = { _tag: "Error", message: "The call was interrupted before it was sent." }
    report({
      event: {
        type: "model.failed",
        taskId,
        thread: move.draft.event.thread,
        call: reply.sequence,
        error,
        cost: nothing
      }
    })
  }

  const ask = (move: Move) =>
    Effect.async<Reply>((resume) => {
      const envelope = envelopeOf(move, (reply) =>
        envelope.withdrawn ? giveBack(move, reply) : resume(Effect.succeed(reply))
      )
      signal(envelope)
      return Effect.sync(() => (envelope.withdrawn = true))
    })

  const admit = (move: Move) => {
    const shared = budgets && move._tag === "Admit" ? host.sharedBudgets() : []
    return budgets && move._tag === "Admit" && shared.length > 0
      ? budgets.admit(shared, move.draft, ask(move), report)
      : ask(move)
  }

  return {
    abort,
    ask: (move) =>
      orStop(
        Effect.tap(
          Effect.suspend(() => admit(move)),
          (reply) => (reply._tag === "Stale" ? untilStopped : reply._tag === "Admitted" ? lease.guard : Effect.void)
        )
      ),
    post: (move) => {
      const event = move._tag === "Report" ? move.draft.event : undefined
      if (!budgets || (event?.type !== "model.replied" && event?.type !== "model.failed"))
        return Effect.sync(() => send(move))
      return Effect.map(orStop(budgets.settle(event.call, event.cost)), (warnings) => {
        send(move)
        warnings.forEach(report)
      })
    },
    bodies: (sequences) =>
      orStop(
        sequences.length === 0
          ? Effect.as(lease.guard, [])
          : Effect.tap(persist(host.timing, host.bodies.read(sequences)), lease.guard)
      )
  }
}

/** The fibers of one driver's attempts. */
export class Attempts {
  private readonly host: Host
  private readonly live = new Map<Fiber.RuntimeFiber<void>, Abort>()
  private abandoned = false

  constructor(host: Host) {
    this.host = host
  }

  get isBusy(): boolean {
    return this.live.size > 0
  }

  start(attempt: Attempt): Effect.Effect<void> {
    const { bench, budgets, signal, timing } = this.host
    const { start, taskId } = attempt
    const abort = new Abort(timing.abortGrace)
    const work = Effect.suspend(() => Runner.run(bench, attempt, portOf(this.host, attempt, abort)))
    return Effect.map(Effect.forkDaemon(Effect.interruptible(Effect.annotateLogs(work, "taskId", taskId))), (fiber) => {
      this.live.set(fiber, abort)
      fiber.addObserver((exit) => {
        this.live.delete(fiber)
        budgets?.abandon(taskId)
        if (Exit.isSuccess(exit) || this.abandoned) return
        signal({ _tag: "Command", command: { _tag: "Attempt", taskId, start, move: { _tag: "Vanish" } } })
      })
    })
  }

  /** Starts to stop them all. Each tells the run when its finalizers are done. */
  cancel(reason: Error, grace?: number): void {
    for (const [fiber, abort] of this.live) {
      fiber.unsafeInterruptAsFork(fiber.id())
      abort.abort(reason, grace)
    }
  }

  /** Stops them all as a crash would: no promise is waited for, and the run is not told. */
  abandon(reason: Error): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.abandoned = true
      this.cancel(reason, 0)
      return Effect.forEach([...this.live.keys()], Fiber.await, { discard: true })
    })
  }
}
