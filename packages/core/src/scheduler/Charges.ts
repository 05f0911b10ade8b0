import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Intent, Reply, Report } from "../domain/Command.ts"
import { quote } from "../domain/Limits.ts"
import type { Admission, Window } from "../domain/Policy.ts"
import type { StoreError } from "../domain/RunErrors.ts"
import { add, type Amount, describeOverrun, excessOf, measures, nothing, subtract } from "../domain/Usage.ts"
import { amountOf, noPrice } from "../machine/Admission.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { BudgetStore, LimitedAccount } from "../ports/BudgetStore.ts"
import { persist, type Timing } from "../services/Outages.ts"

const periodLengths = { hour: 13, day: 10, month: 7 }

/** A prefix of the UTC time, such as `2026-03` for a month. A budget without a window has one period, the empty one. */
export const periodOf = (window: Window | undefined, time: number): string =>
  window ? new Date(time).toISOString().slice(0, periodLengths[window]) : ""

interface Charge {
  readonly id: string
  readonly taskId: string
  readonly accounts: ReadonlyArray<LimitedAccount & Pick<Admission, "warnAt">>
  readonly estimate: Amount
}

interface Question {
  readonly ask: Effect.Effect<Reply>
  /** Whether the run has admitted the call, though `ask` may not have heard yet. */
  readonly wasAdmitted: () => boolean
}

/** Charges one run's calls to its shared budgets: before a call is journaled, and again before its result is. */
export class Budgets {
  private readonly store: BudgetStore
  private readonly timing: Timing
  private readonly turn = Effect.unsafeMakeSemaphore(1)
  private readonly corrected = Effect.unsafeMakeLatch()
  /** Charges that are still estimates, with the sequence of their call once it is admitted. */
  private readonly open = new Map<Charge, number | undefined>()
  private durable: ReadonlyArray<Admission> = []

  constructor(store: BudgetStore, timing: Timing) {
    this.store = store
    this.timing = timing
  }

  /** Takes note of the run's shared budgets as of its latest commit. */
  committed(budgets: ReadonlyArray<Admission>): void {
    this.durable = budgets
  }

  /** A raise counts only once it is stored, as its commit may yet fail. */
  private limitOf({ key, limit, window }: Admission) {
    return Narrow.limit(limit, this.durable.find((each) => each.key === key && each.window === window)?.limit ?? limit)
  }

  /** Gives the refusal, if there is one. A call that only lacks room because of the run's others waits for them. */
  private place(charge: Charge): Effect.Effect<Reply | undefined, StoreError> {
    return Effect.gen(this, function* () {
      while (true) {
        this.corrected.unsafeClose()
        const inFlight = [...this.open.keys()].reduce((sum, { estimate }) => add(sum, estimate), nothing)
        const outcome = yield* persist(this.timing, this.store.charge(charge.id, charge.accounts, charge.estimate))
        if (outcome._tag === "Accepted") return void this.open.set(charge, undefined)
        const { key = "", limit = {} } = charge.accounts[outcome.index] ?? {}
        const used = subtract(outcome.used, inFlight)
        const message = describeOverrun(`The shared budget ${quote(key)}`, limit, used, charge.estimate)
        if (message !== undefined) {
          const excess = excessOf(limit, used, charge.estimate)
          return { _tag: "OverBudget", message, budget: "shared", excess } satisfies Reply
        }
        yield* this.corrected.await
      }
    }).pipe(this.turn.withPermits(1))
  }

  private close(charge: Charge, actual: Amount | undefined) {
    const correction = actual ? persist(this.timing, this.store.correct(charge.id, actual)) : Effect.void
    return Effect.map(correction, () => {
      this.open.delete(charge)
      this.corrected.unsafeOpen()
    })
  }

  private warnings({ accounts, id, taskId }: Charge): Effect.Effect<Array<Report>, StoreError> {
    return Effect.gen(this, function* () {
      const reports: Array<Report> = []
      for (const account of accounts) {
        const { key, limit, period, warnAt } = account
        if (warnAt === undefined) continue
        const used = yield* persist(this.timing, this.store.read(account))
        if (!measures.some((measure) => used[measure] >= (limit[measure] ?? Infinity) * warnAt)) continue
        if (yield* persist(this.timing, this.store.warn(account, id))) {
          reports.push({ event: { type: "budget.warned", taskId, key, period, limit, used } })
        }
      }
      return reports
    })
  }

  /** Charges for a call, and takes the charge back unless `ask` gets the call admitted to the run too. */
  admit(
    budgets: ReadonlyArray<Admission>,
    intent: Intent,
    { ask, wasAdmitted }: Question,
    post: (report: Report) => void
  ) {
    return Effect.gen(this, function* () {
      const { event } = intent
      const estimate = amountOf(intent)
      if (event.type === "tool.started" && estimate.nanoUsd === 0) return yield* ask
      if (event.type === "model.called" && event.unpriced && budgets.some(({ limit }) => limit.nanoUsd !== undefined)) {
        return { _tag: "Unpriced", message: noPrice(event.model) } satisfies Reply
      }
      const now = yield* Clock.currentTimeMillis
      const accounts = budgets.map((budget) => ({
        key: budget.key,
        period: periodOf(budget.window, now),
        limit: this.limitOf(budget),
        warnAt: budget.warnAt
      }))
      const charge: Charge = { id: crypto.randomUUID(), taskId: event.taskId, accounts, estimate }
      const refusal = yield* this.place(charge)
      if (refusal) return refusal
      // A model call that was never sent is retracted. A tool's start can't be, so the run counts its cost, and so must this.
      const stands = () => event.type === "tool.started" && wasAdmitted()
      const reply = yield* Effect.onInterrupt(ask, () =>
        Effect.ignore(this.close(charge, stands() ? undefined : nothing))
      )
      if (reply._tag !== "Admitted") yield* this.close(charge, nothing)
      else if (event.type === "model.called") this.open.set(charge, reply.sequence)
      else (yield* Effect.zipRight(this.close(charge, undefined), this.warnings(charge))).forEach(post)
      return reply
    })
  }

  /** Replaces a call's estimate by its cost, if that is known, and gives the warnings to journal. */
  settle(call: number, cost: Amount | undefined): Effect.Effect<Array<Report>, StoreError> {
    const [charge] = [...this.open].find(([, sequence]) => sequence === call) ?? []
    return charge ? Effect.zipRight(this.close(charge, cost), this.warnings(charge)) : Effect.succeed([])
  }

  /** Stops waiting for the calls of an attempt that has ended. Their estimates stay charged. */
  abandon(taskId: string): void {
    for (const charge of this.open.keys()) {
      if (charge.taskId === taskId && this.open.delete(charge)) this.corrected.unsafeOpen()
    }
  }
}
