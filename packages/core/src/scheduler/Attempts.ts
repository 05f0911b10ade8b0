import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import type { Attempt } from "../domain/Attempt.ts"
import { sharedBudgets } from "../machine/Admission.ts"
import { Abort } from "../runtime/Abort.ts"
import { isDone } from "../attempt/FastPath.ts"
import * as Runner from "../attempt/Attempt.ts"
import { Budgets } from "./Charges.ts"
import { annotated } from "./Labels.ts"
import { portOf } from "./LocalPort.ts"
import type { Tenure } from "./Tenure.ts"

/** The fibers of one driver's attempts. */
export class Attempts {
  private readonly tenure: Tenure
  private readonly runtime: Runtime.Runtime<never>
  private readonly budgets: Budgets | undefined
  private readonly live = new Map<Fiber.RuntimeFiber<void, unknown>, Abort>()
  private abandoned = false

  constructor(tenure: Tenure, runtime: Runtime.Runtime<never>) {
    this.runtime = runtime
    this.tenure = tenure
    this.budgets = tenure.budgetStore && new Budgets(tenure.budgetStore, tenure.timing)
  }

  get isBusy(): boolean {
    return this.live.size > 0
  }

  /** Comes after each commit, before anything acts on it. */
  committed(): void {
    this.budgets?.committed(sharedBudgets(this.tenure.state))
  }

  /** Runs an attempt up to its first wait, so one that has none costs no fiber. */
  start(attempt: Attempt): void {
    const { budgets, tenure } = this
    const { agenda, bench, timing } = tenure
    if (!bench) throw new Error("A task was started by a driver without the bindings.")
    const { start, taskId } = attempt
    const abort = new Abort(timing.abortGrace)
    const port = portOf(tenure, budgets, attempt, abort)
    const { placer } = agenda
    const work = placer ? Effect.suspend(() => placer.run(attempt, port)) : Runner.run(bench, attempt, port)
    if (isDone(work)) return
    const fiber = Runtime.runFork(this.runtime, work, { updateRefs: annotated({ taskId }) })
    this.live.set(fiber, abort)
    fiber.addObserver((exit) => {
      this.live.delete(fiber)
      budgets?.abandon(taskId)
      if (Exit.isSuccess(exit) || this.abandoned) return
      agenda.signal({ _tag: "Command", command: { _tag: "Attempt", taskId, start, move: { _tag: "Vanish" } } })
    })
  }

  /** Starts to stop them all. Each tells the run when its finalizers are done. */
  cancel(reason: Error, grace?: number): void {
    for (const [fiber, abort] of this.live) {
      fiber.unsafeInterruptAsFork(fiber.id())
      abort.abort(reason, grace)
    }
  }

  /** Stops them all now, as a crash would: no promise is waited for, and the run is not told. It waits for their fibers. */
  abandon(reason?: Error): Effect.Effect<void> {
    this.abandoned = true
    if (!this.isBusy) return Effect.void
    this.cancel(reason ?? new Error("The run's driver stopped."), 0)
    return Effect.forEach([...this.live.keys()], Fiber.await, { discard: true })
  }
}
