import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import type * as Scope from "effect/Scope"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { CommitUnknown } from "../domain/RunErrors.ts"
import { type Continues, continuesOf } from "../domain/Task.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import { sharedBudgets } from "../machine/Admission.ts"
import { attemptOf } from "../machine/Briefing.ts"
import * as Machine from "../machine/Machine.ts"
import type { BudgetStore } from "../ports/BudgetStore.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import type { Workbench } from "../work/Workbench.ts"
import type { Agenda } from "./Agenda.ts"
import { Attempts } from "./Attempts.ts"
import { Batch } from "./Batch.ts"
import type { Bodies } from "./Bodies.ts"
import { Budgets } from "./Budgets.ts"
import * as Heads from "./Heads.ts"
import { Inbox } from "./Inbox.ts"
import * as Journal from "./Journal.ts"
import type { Lease } from "./Lease.ts"
import type { DriverError, OpeningError, Signal } from "./Signal.ts"
import { bounded, breathe, isTransient, persist, type Timing } from "./Timing.ts"
import { lackOf } from "./Versions.ts"

/** One driver's time with one run. */
export interface Tenure {
  readonly store: SwarmStore
  readonly budgetStore: BudgetStore | undefined
  readonly timing: Timing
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

const commitTime = Metric.histogram(
  "effect_swarm_commit_ms",
  MetricBoundaries.exponential({ start: 0.5, factor: 2, count: 16 })
)
const queueDepth = Metric.counter("effect_swarm_queued_tasks")

/** A longer sleep than about 24 days would never end, so a distant timer is set again each day. */
const day = 24 * 3_600_000
const breathEvery = 50

const shouldLeave = ({ agenda, parks, state, timing }: Tenure, now: number) => {
  if (state.control.status !== "running" || agenda.graceOver) return true
  if (!agenda.dispatch) return state.tasks.counts.running === 0
  return parks && Machine.isIdle(state, now) && (Machine.nextTimer(state, now) ?? now) - now > timing.leaseTtl
}

const write = ({ lease, run, state, store, timing }: Tenure, batch: Batch, leaving: boolean, since: number) => {
  // While the run is driven, `wakeAt` only has to be in the past. A constant spares the store its index.
  const head = Heads.updateOf(state, leaving ? Heads.wakeAtOf(state, batch.now) : since)
  const { after, consumed, stored: events } = batch
  const release = leaving && events.length > 0
  const call: Effect.Effect<void, OpeningError> =
    after === 0
      ? store.create({ origin: Heads.originOf(run, state), head, events, lease: release ? null : lease.terms })
      : store.commit(run, {
          token: lease.terms.token,
          after,
          events,
          head,
          consumed,
          progress: release || batch.isProgress,
          release
        })
  return persist(timing, bounded(call, timing.leaseTtl + batch.size / 1000)).pipe(
    Effect.mapError((error) =>
      isTransient(error) ? new CommitUnknown({ ...keyOf(run), detail: error.message }) : error
    ),
    Effect.as(release)
  )
}

/** Starts the work, and gives the replies, that a durable batch calls for. */
const act = ({ bodies, run, state }: Tenure, batch: Batch, attempts: Attempts | undefined) =>
  Effect.gen(function* () {
    for (const [index, event] of batch.events.entries()) {
      const body = batch.stored[index]?.body
      if (body !== undefined) bodies.keep(event.sequence, body)
      if (event.type === "run.cancelling") attempts?.cancel(new Error("The run was cancelled."))
      const task = event.type === "task.started" ? state.tasks.byId.get(event.taskId) : undefined
      if (task && attempts) yield* attempts.start(attemptOf(state, run, task, event.sequence))
    }
    for (const [send, reply] of batch.replies) send(reply)
  })

/** Keeps the fibers that will signal later in step with the state. */
const alarms = ({ agenda, inherit, state, timing }: Tenure) =>
  Effect.map(FiberMap.make<string>(), (fibers) => {
    const signal = (value: Signal) => Effect.sync(() => agenda.signal(value))
    const once = (name: string, effect: Effect.Effect<void>) =>
      FiberMap.run(fibers, name, Effect.zipRight(effect, Effect.never), { onlyIfMissing: true })
    let armed = Infinity
    return (now: number) =>
      Effect.gen(function* () {
        const timer = Machine.nextTimer(state, now) ?? Infinity
        if (timer < armed) {
          armed = timer
          const ring = Effect.sync(() => (armed = Infinity)).pipe(Effect.zipRight(signal({ _tag: "Timer" })))
          yield* FiberMap.run(
            fibers,
            "timer",
            Effect.delay(ring, Math.min(day, Math.max(1, timer - (yield* Clock.currentTimeMillis))))
          )
        }
        if (agenda.draining) yield* once("grace", Effect.delay(signal({ _tag: "GraceOver" }), timing.drainGrace))
        for (const { id: taskId, plan } of state.tasks.heirs) {
          const from = continuesOf(plan)
          if (!from || FiberMap.unsafeHas(fibers, `heir ${taskId}`)) continue
          const outcome = Effect.match(inherit(from), {
            onFailure: (error): Signal => ({ _tag: "Failure", error }),
            onSuccess: (messages): Signal => ({ _tag: "Command", command: { _tag: "Inherit", taskId, messages } })
          })
          yield* once(`heir ${taskId}`, Effect.flatMap(outcome, signal))
        }
      })
  })

const attemptsOf = ({ agenda, bench, bodies, budgetStore, lease, state, timing }: Tenure) =>
  bench &&
  new Attempts({
    bench,
    timing,
    lease,
    bodies,
    budgets: budgetStore && new Budgets(budgetStore, timing),
    sharedBudgets: () => sharedBudgets(state),
    signal: agenda.signal
  })

const stopped = () => new Error("The run's driver stopped.")

/** Drives a run until it settles, suspends or is left to another driver. If it fails, only the journal says what happened. */
export const drive = (tenure: Tenure): Effect.Effect<void, OpeningError, Scope.Scope> =>
  Effect.gen(function* () {
    const { agenda, head, lease, run, state, store, timing } = tenure
    const attempts = attemptsOf(tenure)
    const inbox = new Inbox(store, run)
    let released = false
    let queued = 0
    yield* Effect.addFinalizer(() => (released ? Effect.void : lease.release))
    yield* Effect.addFinalizer(() =>
      Effect.zipRight(attempts?.abandon(stopped()) ?? Effect.void, Metric.incrementBy(queueDepth, -queued))
    )

    const keepInTouch = Effect.all([
      Effect.forkScoped(inbox.follow(timing, agenda.signal)),
      Effect.forkScoped(
        Effect.catchAll(lease.heartbeat, (error) => {
          agenda.signal({ _tag: "Failure", error })
          // The loop may be stuck in a commit, and the work must not go on meanwhile.
          return attempts?.abandon(error) ?? Effect.void
        })
      )
    ])
    const setAlarms = yield* alarms(tenure)
    if (head) {
      yield* keepInTouch
      yield* persist(timing, Journal.fold(store, head, state))
    }
    agenda.begin(tenure.opening(head?.hasRequests ? yield* persist(timing, inbox.fresh) : []))

    const since = yield* Clock.currentTimeMillis
    let breathedAt = since
    for (let caughtUp = false, first = true; ; first = false) {
      yield* agenda.collect(caughtUp)
      const batch = new Batch(state, Math.floor(yield* Clock.currentTimeMillis))
      caughtUp = yield* agenda.decideInto(batch)
      const lack = first && tenure.bench && lackOf(tenure.bench, tenure.budgetStore !== undefined, run, state)
      if (lack) return yield* lack
      if (agenda.graceOver && attempts?.isBusy) {
        // What they report as they stop goes in one more round.
        yield* attempts.abandon(stopped())
        caughtUp = false
      }
      const leaving = (caughtUp || state.control.status !== "running") && shouldLeave(tenure, batch.now)
      if (batch.events.length + batch.consumed.length > 0)
        released = yield* write(tenure, batch, leaving, Math.floor(since))
      const now = yield* Clock.currentTimeMillis
      if (batch.events.length > 0) yield* Metric.update(commitTime, now - batch.now)
      yield* act(tenure, batch, attempts)
      tenure.onRound()
      if (leaving) return
      if (batch.after === 0) yield* keepInTouch
      yield* Metric.incrementBy(queueDepth, state.tasks.counts.pending - queued)
      queued = state.tasks.counts.pending
      yield* setAlarms(batch.now)
      if (now - breathedAt >= breathEvery) breathedAt = yield* Effect.as(breathe, now)
    }
  })
