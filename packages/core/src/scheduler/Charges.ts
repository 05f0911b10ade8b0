import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Intent, Reply, Report } from "../domain/Command.ts"
import { type Admission, periodOf } from "../domain/Policy.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import type { StoreError } from "../domain/RunErrors.ts"
import { type Amount, describeOverrun, excessOf, subtract } from "../domain/Usage.ts"
import { amountOf, noPrice, sharedBudgets, withSurcharge } from "../machine/Admission.ts"
import { receiptsOf } from "../machine/Conversations.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { State } from "../machine/State.ts"
import { Budgets, type Charge } from "../services/Budgets.ts"
import { quote } from "../text/Format.ts"

type Call = Intent["event"]

/** Those to journal. */
type Warnings = Effect.Effect<Array<Report>, StoreError>

/** Asks the run to admit a call. */
interface Question {
  readonly ask: Effect.Effect<Reply>
  /** Whether the run has admitted it, though `ask` may not have heard yet. */
  readonly wasAdmitted: () => boolean
}

/** Passes one run's calls through `Budgets`: before a call is journaled, and again before its result is. */
export class Charges {
  private readonly turn = Effect.unsafeMakeSemaphore(1)
  private readonly closed = Effect.unsafeMakeLatch()
  /** Charges that are still estimates. */
  private readonly open = new Set<Charge>()
  /** Those of admitted model calls, by sequence. */
  private readonly inFlight = new Map<number, Charge>()
  private durable: ReadonlyArray<Admission> = []

  constructor(
    private readonly budgets: Budgets,
    private readonly run: RunRef,
    private readonly state: State
  ) {}

  /** Takes note of the run's shared budgets as of its latest commit. A raise counts only then, as its commit may yet fail. */
  committed(): void {
    this.durable = sharedBudgets(this.state)
  }

  private chargeFor(event: Call, accounts: Charge["accounts"] = []): Charge {
    const what = event.type === "model.called" ? { model: event.model } : { tool: event.tool }
    const estimate = amountOf({ event })
    return { id: crypto.randomUUID(), ...keyOf(this.run), taskId: event.taskId, ...what, estimate, accounts }
  }

  private accountsAt(now: number) {
    return sharedBudgets(this.state).map(({ key, limit, warnAt, window }) => {
      const stored = this.durable.find((each) => each.key === key && each.window === window)
      return { key, period: periodOf(window, now), limit: Narrow.limit(limit, stored?.limit ?? limit), warnAt }
    })
  }

  /** Gives the refusal, if there is one. A call that only lacks room because of the run's others waits for them. */
  private reserve(charge: Charge): Effect.Effect<Reply | undefined, StoreError> {
    const reserving = Effect.gen(this, function* () {
      while (true) {
        this.closed.unsafeClose()
        const others = charge.accounts.length > 0 ? [...this.open] : []
        const full = yield* this.budgets.reserve(charge)
        if (!full) return void this.open.add(charge)
        const used = others.reduce((sum, { estimate }) => subtract(sum, estimate), full.used)
        const name = `The shared budget ${quote(full.key)}`
        const message = describeOverrun(name, full.limit, used, charge.estimate)
        if (message !== undefined || others.length === 0) {
          const excess = message ? excessOf(full.limit, used, charge.estimate) : charge.estimate
          return { _tag: "OverBudget", message: message ?? `${name} has no room.`, budget: "shared", excess } as const
        }
        yield* this.closed.await
      }
    })
    return charge.accounts.length > 0 ? this.turn.withPermits(1)(reserving) : reserving
  }

  private closing<A>(charge: Charge, call: Effect.Effect<A, StoreError>) {
    return Effect.tap(call, () => {
      this.open.delete(charge)
      this.closed.unsafeOpen()
    })
  }

  private settle(charge: Charge, call: string | number, cost: Amount | undefined): Warnings {
    const settled = { ...charge, callId: `${this.run.uid}-${call}`, cost: cost ?? charge.estimate, isEstimate: !cost }
    return Effect.map(this.closing(charge, this.budgets.settle(settled)), (warnings) =>
      warnings.map(({ key, limit, period, used }) => ({
        event: { type: "budget.warned", taskId: charge.taskId, key, period, limit, used }
      }))
    )
  }

  /** Charges for a call of the attempt that began at `start`, and takes the charge back unless the run admits the call too. */
  admit(intent: Intent, start: number, { ask, wasAdmitted }: Question, post: (report: Report) => void) {
    return Effect.gen(this, function* () {
      const { event } = withSurcharge(this.state, intent)
      if (event.type === "tool.started" && !event.nanoUsd) return yield* ask
      const charge = this.chargeFor(event, this.accountsAt(yield* Clock.currentTimeMillis))
      const needsPrice = charge.accounts.some(({ limit }) => limit.nanoUsd !== undefined)
      if (event.type === "model.called" && event.unpriced && needsPrice) return noPrice(event.model)
      const refusal = yield* this.reserve(charge)
      if (refusal) return refusal
      // A model call that was never sent is retracted. A tool's start can't be, so the run counts its cost, and so must this.
      const close = (stands: boolean) =>
        event.type === "tool.started" && stands
          ? Effect.map(this.settle(charge, `${start}-${event.toolCallId}`, charge.estimate), (warnings) =>
              warnings.forEach(post)
            )
          : this.closing(charge, this.budgets.release(charge))
      const reply = yield* Effect.onInterrupt(ask, () => Effect.ignore(close(wasAdmitted())))
      if (reply._tag === "Admitted" && event.type === "model.called") this.inFlight.set(reply.sequence, charge)
      else yield* close(wasAdmitted())
      return reply
    })
  }

  /** Settles a model call, at its estimate if its cost is unknown. */
  end(call: number, cost: Amount | undefined): Warnings {
    const charge = this.inFlight.get(call)
    this.inFlight.delete(call)
    return charge ? this.settle(charge, call, cost) : Effect.succeed([])
  }

  /** Settles the calls that a lost attempt left in flight. */
  endAll(taskId: string): Effect.Effect<void, StoreError> {
    const calls = [...this.inFlight].filter(([, charge]) => charge.taskId === taskId)
    return Effect.forEach(calls, ([call]) => this.end(call, undefined), { discard: true })
  }

  /** Settles the calls that an earlier driver left in flight. Their estimates are on the accounts already. */
  endOrphans(): Effect.Effect<void, StoreError> {
    return Effect.gen(this, function* () {
      const { conversations, ledger, tasks } = this.state
      for (const [sequence, { call }] of ledger.holds) yield* this.settle(this.chargeFor(call), sequence, undefined)
      for (const { id, phase } of tasks.counts.running > 0 ? tasks.unfinished : []) {
        // A fork has the calls that its original paid for, and not their cost.
        if (phase.status !== "running" || !ledger.byTask.has(id)) continue
        for (const { dispatch, stage } of receiptsOf(conversations, id)) {
          if (stage._tag !== "Started" || dispatch?.type !== "tool.started" || !dispatch.nanoUsd) continue
          const charge = this.chargeFor(dispatch)
          if (dispatch.sequence > phase.start)
            yield* this.settle(charge, `${phase.start}-${dispatch.toolCallId}`, charge.estimate)
        }
      }
    })
  }
}
