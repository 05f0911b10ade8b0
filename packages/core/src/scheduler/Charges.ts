import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Intent, Reply, Report } from "../domain/Command.ts"
import { type Admission, periodOf } from "../domain/Policy.ts"
import type { RunRef } from "../domain/Run.ts"
import type { ReadError, StoreError } from "../domain/RunErrors.ts"
import { type Amount, describeOverrun, excessOf, subtract } from "../domain/Usage.ts"
import { amountOf, noPrice, sharedBudgets, withSurcharge } from "../machine/Admission.ts"
import { openReceiptsOf } from "../machine/Conversations.ts"
import * as Narrow from "../machine/Narrow.ts"
import type { State } from "../machine/State.ts"
import type { Balance, Budgets, Charge } from "../services/Budgets.ts"
import { consult } from "../services/Folds.ts"
import type { Journal } from "../services/Journal.ts"
import { quote } from "../text/Format.ts"

type Call = Intent["event"]

/** Those to journal. */
type Warnings = Effect.Effect<Array<Report>, StoreError>

/** Asks the run to admit a call. */
interface Question {
  readonly ask: (ifInterrupted?: () => Effect.Effect<void>) => Effect.Effect<Reply>
  /** Whether the run has admitted it, though `ask` may not have heard yet. */
  readonly wasAdmitted: () => boolean
}

/** Why an account has no room for a charge, unless the run's `others` in flight may yet make some. */
const refusalOf = ({ estimate }: Charge, full: Balance, others: ReadonlyArray<Charge>): Reply | undefined => {
  const used = others.reduce((sum, other) => subtract(sum, other.estimate), full.used)
  const name = `The shared budget ${quote(full.key)}`
  const message = describeOverrun(name, full.limit, used, estimate)
  if (message === undefined && others.length > 0) return undefined
  const excess = message ? excessOf(full.limit, used, estimate) : estimate
  return { _tag: "OverBudget", message: message ?? `${name} has no room.`, budget: "shared", excess }
}

/** The calls in flight that cost something, each with what it is settled under. */
const orphansOf = ({ conversations, ledger, tasks }: State) => {
  const calls = Array.from(ledger.holds, ([sequence, call]): readonly [Call, string | number] => [call, sequence])
  for (const { id, phase } of tasks.counts.running > 0 ? tasks.unfinished.values() : []) {
    // A fork has the calls that its original paid for, and not their cost.
    if (phase.status !== "running" || !ledger.byTask.has(id)) continue
    for (const { dispatch, stage } of openReceiptsOf(conversations, id)) {
      if (stage._tag !== "Started" || dispatch?.type !== "tool.started" || !dispatch.nanoUsd) continue
      if (dispatch.sequence > phase.start) calls.push([dispatch, `${phase.start}-${dispatch.toolCallId}`])
    }
  }
  return calls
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
  /** Those of charges' ids. */
  private prefix: string | undefined
  private count = 0

  constructor(
    private readonly budgets: Budgets,
    private readonly clock: Clock,
    private readonly run: RunRef,
    private readonly state: State
  ) {}

  /** Takes note of the run's shared budgets as of its latest commit. A raise counts only then, as its commit may yet fail. */
  committed(): void {
    this.durable = sharedBudgets(this.state)
  }

  private chargeFor(event: Call, accounts: Charge["accounts"] = []): Charge {
    const [{ runId, scope }, { taskId }, estimate] = [this.run, event, amountOf({ event })]
    const id = `${(this.prefix ??= crypto.randomUUID())}-${++this.count}`
    return event.type === "model.called"
      ? { id, scope, runId, taskId, model: event.model, estimate, accounts }
      : { id, scope, runId, taskId, tool: event.tool, estimate, accounts }
  }

  private accountsAt(now: number) {
    return sharedBudgets(this.state).map(({ key, limit, warnAt, window }) => {
      const stored = this.durable.find((each) => each.key === key && each.window === window)
      return { key, period: periodOf(window, now), limit: Narrow.limit(limit, stored?.limit ?? limit), warnAt }
    })
  }

  /** Gives the refusal, if there is one. A call that only lacks room because of the run's others waits for them. */
  private reserve(charge: Charge): Effect.Effect<Reply | undefined, StoreError> {
    const isShared = charge.accounts.length > 0
    const reserving: Effect.Effect<Reply | undefined, StoreError> = Effect.suspend(() => {
      this.closed.unsafeClose()
      const others = isShared ? [...this.open] : []
      return Effect.flatMap(this.budgets.reserve(charge), (full) => {
        if (!full) return Effect.succeed(void this.open.add(charge))
        const refusal = refusalOf(charge, full, others)
        return refusal ? Effect.succeed(refusal) : Effect.zipRight(this.closed.await, reserving)
      })
    })
    return isShared ? this.turn.withPermits(1)(reserving) : reserving
  }

  private closing<A>(charge: Charge, call: Effect.Effect<A, StoreError>) {
    const closed = Effect.sync(() => {
      this.open.delete(charge)
      this.closed.unsafeOpen()
    })
    return Effect.ensuring(call, closed)
  }

  private settle(charge: Charge, call: string | number, cost: Amount | undefined): Warnings {
    const settled = { callId: `${this.run.uid}-${call}`, cost: cost ?? charge.estimate, isEstimate: !cost, ...charge }
    return Effect.map(this.closing(charge, this.budgets.settle(settled)), (warnings) =>
      warnings.map(({ key, limit, period, used }) => ({
        event: { type: "budget.warned", taskId: charge.taskId, key, period, limit, used }
      }))
    )
  }

  /** Charges for a call of the attempt that began at `start`, and takes the charge back unless the run admits the call too. */
  admit(
    intent: Intent,
    start: number,
    { ask, wasAdmitted }: Question,
    post: (report: Report) => void
  ): Effect.Effect<Reply, StoreError> {
    const { event } = withSurcharge(this.state, intent)
    if (event.type === "tool.started" && !event.nanoUsd) return ask()
    const charge = this.chargeFor(event, this.accountsAt(this.clock.unsafeCurrentTimeMillis()))
    const needsPrice = charge.accounts.some(({ limit }) => limit.nanoUsd !== undefined)
    if (event.type === "model.called" && event.unpriced && needsPrice) return Effect.succeed(noPrice(event.model))
    // A model call that was never sent is retracted. A tool's start can't be, so the run counts its cost, and so must this.
    const close = () =>
      event.type === "tool.started" && wasAdmitted()
        ? Effect.map(this.settle(charge, `${start}-${event.toolCallId}`, charge.estimate), (warnings) =>
            warnings.forEach(post)
          )
        : this.closing(charge, this.budgets.release(charge))
    const heard = (reply: Reply) => {
      if (reply._tag !== "Admitted" || event.type !== "model.called") return Effect.as(close(), reply)
      this.inFlight.set(reply.sequence, charge)
      return Effect.succeed(reply)
    }
    return Effect.flatMap(this.reserve(charge), (refusal) =>
      refusal
        ? Effect.succeed(refusal)
        : Effect.flatMap(
            ask(() => Effect.ignore(close())),
            heard
          )
    )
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
  endOrphans(): Effect.Effect<void, ReadError, Journal> {
    const { run, state } = this
    return Effect.flatMap(
      consult(run, state, () => orphansOf(state)),
      Effect.forEach(
        ([call, id]) => {
          const charge = this.chargeFor(call)
          return this.settle(charge, id, call.type === "tool.started" ? charge.estimate : undefined)
        },
        { discard: true }
      )
    )
  }
}
