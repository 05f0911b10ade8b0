import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as Scope from "effect/Scope"
import { attemptOf } from "../machine/AttemptInput.ts"
import * as Machine from "../machine/Machine.ts"
import { codeOf } from "../attempt/TaskRunner.ts"
import * as Alarms from "./Timers.ts"
import { Attempts } from "./Attempts.ts"
import { Batch } from "./Batch.ts"
import { Chores } from "./Chores.ts"
import { Inbox } from "./Inbox.ts"
import * as Journal from "../services/Events.ts"
import type { LeaseError } from "./Lease.ts"
import type { OpeningError } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"
import { persist } from "../services/Outages.ts"
import { lackOf } from "../definition/Versions.ts"
import { Writer } from "./Commits.ts"

/** Renews the lease and reads the inbox, until the driver leaves. */
const keepInTouch = ({ agenda, lease, timing }: Tenure, chores: Chores, inbox: Inbox, attempts: Attempts) => {
  const lose = (error: LeaseError) => {
    agenda.signal({ _tag: "Failure", error })
    // The loop may be stuck in a commit, and the work must not go on meanwhile.
    return attempts.abandon(error)
  }
  inbox.follow(chores, timing, agenda.signal)
  chores.after(lease.pulse, () => chores.start(Effect.catchAll(lease.heartbeat, lose)))
}

const shouldLeave = ({ agenda, parks, state, timing }: Tenure, caughtUp: boolean, now: number) => {
  if (state.control.status !== "running") return true
  if (!caughtUp) return false
  if (!agenda.dispatch) return agenda.graceOver || state.tasks.counts.running === 0
  return parks && Machine.isIdle(state, now) && (Machine.nextTimer(state, now) ?? now) - now > timing.leaseTtl
}

/** Starts the work, and gives the replies, that a durable batch calls for. */
const act = ({ bodies, onRound, run, state }: Tenure, batch: Batch, attempts: Attempts) => {
  attempts.committed()
  for (const [send, reply] of batch.replies) send(reply)
  onRound()
  for (const [index, event] of batch.events.entries()) {
    const body = batch.stored[index]?.body
    if (body !== undefined) bodies.keep(event.sequence, body)
    if (event.type === "run.cancelling") attempts.cancel(new Error("The run was cancelled."))
    const task = event.type === "task.started" ? state.tasks.byId.get(event.taskId) : undefined
    if (task) attempts.start(attemptOf(state, run, task, event.sequence))
  }
}

/** Drives a run until it settles, suspends or is left to another driver. If it fails, only the journal says what happened. */
export const drive = Effect.fnUntraced(function* (tenure: Tenure): Effect.fn.Return<void, OpeningError, Scope.Scope> {
  const { agenda, head, run, state, store, timers, timing } = tenure
  if (tenure.bench && tenure.taskRunner) {
    agenda.placer = yield* tenure.taskRunner.open(run, codeOf(tenure.bench), () => agenda.signal({ _tag: "Slots" }))
  }
  const runtime = yield* Effect.runtime<Scope.Scope>()
  const writer = new Writer(tenure, FiberRefs.getOrDefault(runtime.fiberRefs, FiberRef.currentMetricLabels))
  const [attempts, chores, inbox] = [new Attempts(tenure, runtime), new Chores(timers, runtime), new Inbox(store, run)]
  const leave = Effect.fnUntraced(function* () {
    yield* chores.close()
    yield* attempts.abandon()
    yield* writer.close()
  })
  yield* Scope.addFinalizerExit(Context.get(runtime.context, Scope.Scope), leave)
  const setAlarms = Alarms.make(tenure, chores)

  if (head) {
    keepInTouch(tenure, chores, inbox, attempts)
    yield* persist(timing, Journal.fold(store, head, state))
  }
  agenda.begin(tenure.opening(head?.hasRequests ? yield* persist(timing, inbox.fresh) : []))

  for (let caughtUp = false, first = true; ; first = false) {
    const news = caughtUp && agenda.news
    if (news) yield* news
    const batch = new Batch(state, Math.floor(timers.now()))
    const outcome = agenda.decideInto(batch)
    if (typeof outcome !== "boolean") return yield* outcome
    caughtUp = outcome
    const lack = first && lackOf(tenure)
    if (lack) return yield* lack
    if (agenda.graceOver && attempts.isBusy) {
      yield* attempts.abandon()
      // What they reported as they stopped goes in one more round.
      caughtUp = false
    }

    const leaving = shouldLeave(tenure, caughtUp, batch.now)
    yield* writer.commit(batch, leaving)
    act(tenure, batch, attempts)
    // The yield lets attempts that have just had their last reply end by themselves.
    if (leaving) return attempts.isBusy ? yield* Effect.yieldNow() : undefined

    if (batch.after === 0) keepInTouch(tenure, chores, inbox, attempts)
    setAlarms(batch.now)
    const { breath } = timers
    if (breath) yield* breath
  }
})
