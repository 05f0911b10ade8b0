import type * as Effect from "effect/Effect"
import type { RunRef } from "../domain/Run.ts"
import type { Continues } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import type * as Machine from "../machine/Machine.ts"
import type { BudgetStore } from "../ports/BudgetStore.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import type { TaskRunner } from "../attempt/TaskRunner.ts"
import type { Workbench } from "../definition/Definition.ts"
import type { Agenda } from "./Queue.ts"
import type { Bodies } from "../services/Bodies.ts"
import type { Lease } from "./Lease.ts"
import type { DriverError, Signal } from "./Signal.ts"
import type { Timers } from "../services/Timeouts.ts"
import type { Timing } from "../services/Outages.ts"

/** One driver's time with one run. */
export interface Tenure {
  readonly store: SwarmStore
  readonly budgetStore: BudgetStore | undefined
  readonly taskRunner: TaskRunner | undefined
  readonly timing: Timing
  readonly timers: Timers
  /** Without it the driver applies requests, starts nothing, and leaves. */
  readonly bench: Workbench | undefined
  readonly run: RunRef
  /** Absent for a run that the first commit creates. */
  readonly head: RunHead | undefined
  readonly state: Machine.State
  readonly lease: Lease
  readonly agenda: Agenda
  readonly bodies: Bodies
  /** The first signals, given the requests that wait in the inbox. */
  readonly opening: (inbox: ReadonlyArray<Signal>) => ReadonlyArray<Signal>
  /** Whether to leave a run that only waits for a distant timer, as a worker will come back for it. */
  readonly parks: boolean
  /** Waits for a task of another run to end, and gives its conversation, or the reason why there is none. */
  readonly inherit: (from: Continues) => Effect.Effect<string | TaskError, DriverError>
  /** Called after each round, when all that it decided is durable. */
  readonly onRound: () => void
}
