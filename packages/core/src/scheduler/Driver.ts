import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import * as Attempt from "../attempt/Attempt.ts"
import { codeOf } from "../attempt/TaskRunner.ts"
import type { Definition } from "../definition/Definition.ts"
import { Timing } from "../definition/Timing.ts"
import { mismatchOf } from "../definition/Versions.ts"
import type { RunKey } from "../domain/Run.ts"
import type { DriverError, OpeningError } from "../domain/RunErrors.ts"
import { continuesOf } from "../domain/Task.ts"
import { attemptOf } from "../machine/AttemptInput.ts"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import { Bodies } from "../services/Bodies.ts"
import { Budgets } from "../services/Budgets.ts"
import * as Events from "../services/Events.ts"
import * as Heads from "../services/Heads.ts"
import { Journal } from "../services/Journal.ts"
import { Leases } from "../services/Leases.ts"
import { toTaskError } from "../values/Thrown.ts"
import { attemptsOf } from "./Attempts.ts"
import { Batch } from "./Batch.ts"
import { Charges } from "./Charges.ts"
import { committerOf } from "./Commits.ts"
import { awaitConversation } from "./Continues.ts"
import { inboxOf } from "./Inbox.ts"
import type { Job } from "./Job.ts"
import { HeldLease } from "./Lease.ts"
import type { Owner } from "./Owner.ts"
import type { Queue } from "./Queue.ts"
import { timersOf } from "./Timers.ts"

/** What the scheduler shares with a driver. */
interface Shared {
  readonly queue: Queue
  readonly state: State
  readonly bodies: Bodies
  /** The layer's own, for attempts. */
  readonly runtime: Runtime.Runtime<never>
  readonly yieldIfOverdue: Effect.Effect<unknown>
  /** Called after each batch, when all that it decided is durable. */
  readonly committed: (sequence: number) => void
}

/** Fails for what only the fold shows to be missing: a binding that a later definition added, or the store of shared budgets. */
const checkCode = Effect.fnUntraced(function* (definition: Definition, run: RunKey, { control, tasks }: State) {
  if (control.rules.admission.length > 0) yield* (yield* Budgets).read([])
  const bindings = control.rules.bindings.filter(({ name }) => tasks.liveByBinding.has(name))
  yield* mismatchOf(definition, run, { ...control, bindings }) ?? Effect.void
})

const openSlots = ({ mode, run }: Job, { definition, runner }: Owner, queue: Queue) =>
  mode === "apply" || !definition || !runner
    ? Effect.succeed(undefined)
    : runner.open({
        run,
        code: codeOf(definition),
        changed: () => queue.offer({ _tag: "Slots" }),
        runHere: (attempt, port) => Attempt.run(definition, attempt, port)
      })

/** Whether to leave after this batch, and if so, when the run next needs a driver. */
const departure = ({ lease, mode }: Job, queue: Queue, { now, state }: Batch, caughtUp: boolean) => {
  const leave = () => ({ wakeAt: Heads.wakeAtOf(state, now) })
  if (state.control.status !== "running") return leave()
  if (!caughtUp) return undefined
  if (!queue.dispatch) return queue.graceOver || state.tasks.counts.running === 0 ? leave() : undefined
  if (mode !== "work") return undefined
  if (Machine.isIdle(state, now))
    return queue.parking || (Machine.nextTimer(state, now) ?? now) - now > lease.ttl ? leave() : undefined
  return queue.parking && queue.isWaiting(state, now) ? { wakeAt: Heads.recheckAt(state, now) } : undefined
}

/** A request that brings its driver down would do the same to the next, so it is refused from a fresh fold. */
const refuse = Effect.fnUntraced(function* ({ run }: Job, { facets }: Owner, id: string, cause: Cause.Cause<never>) {
  const state = yield* Events.fold(yield* Events.headOf(run), Machine.initial(run.runId, facets))
  const batch = new Batch(state, Math.floor(yield* Clock.currentTimeMillis))
  const reason = `A facet failed on it: ${toTaskError(Cause.squash(cause)).message}`
  for (const command of [{ _tag: "Resume" }, { _tag: "Unusable", id, reason }] as const) {
    const decision = Machine.decide(state, command, { now: batch.now, dispatch: false })
    if (decision !== "Wait") batch.add(decision.drafts)
  }
  batch.consumed.push(id)
  return batch
})

/** Drives a run until it settles, suspends or is left to another driver. If it fails, only the journal says what happened. */
export const drive = Effect.fnUntraced(function* (
  job: Job,
  owner: Owner,
  { bodies, committed, queue, runtime, state, yieldIfOverdue }: Shared
): Effect.fn.Return<void, OpeningError, Journal | Leases | Budgets | Scope.Scope> {
  const { head, run } = job
  const clock = yield* Effect.clock
  const commit = yield* committerOf(job)
  const lease = new HeldLease(yield* Leases, clock, job)
  const charges = new Charges(yield* Budgets, run, state)
  const forkInScope = yield* FiberSet.makeRuntime<Journal | Scope.Scope>()
  const fork = (effect: Effect.Effect<void, DriverError, Journal | Scope.Scope>) =>
    forkInScope(Effect.catchAllCause(effect, queue.fail))
  const slots = yield* openSlots(job, owner, queue)
  const attempts = yield* attemptsOf({ queue, lease, bodies, charges }, runtime)
  const setTimers = timersOf(state, queue, fork, (yield* Timing).drainGrace)
  const inbox = inboxOf(run)
  const continuing = new Set<string>()

  const keepInTouch = () => {
    fork(inbox.follow(queue.offer))
    // The loop may be stuck in a commit, and the work must not go on meanwhile.
    fork(
      Effect.catchAllCause(lease.heartbeat, (cause) =>
        Effect.zipRight(queue.fail(cause), attempts.abandon(Option.getOrUndefined(Cause.failureOption(cause))))
      )
    )
  }

  /** Starts the work, and gives the replies, that a durable batch calls for. */
  const act = (batch: Batch) => {
    charges.committed()
    for (const [send, reply] of batch.replies) send(reply)
    committed(state.sequence)
    for (const [index, event] of batch.events.entries()) {
      const body = batch.stored[index]?.body
      if (body !== undefined) bodies.keep(event.sequence, body)
      if (event.type === "run.cancelling") attempts.cancel(new Error("The run was cancelled."))
      const task = event.type === "task.started" ? state.tasks.byId.get(event.taskId) : undefined
      if (task && slots) attempts.start(attemptOf(state, run, task, event.sequence), slots)
    }
  }

  const awaitConversations = () => {
    for (const { id, plan } of state.tasks.awaitingConversation) {
      const from = continuesOf(plan)
      if (from && !continuing.has(id) && continuing.add(id)) fork(awaitConversation(queue, run.scope, id, from))
    }
  }

  const loop = Effect.gen(function* () {
    for (let caughtUp = false, isFirst = true; ; isFirst = false) {
      yield* queue.fill(caughtUp)
      const batch = new Batch(state, Math.floor(clock.unsafeCurrentTimeMillis()))
      const decided = queue.decideInto(batch, slots)
      if (typeof decided !== "boolean") return yield* Effect.failCause(decided)
      caughtUp = decided
      if (isFirst && slots && owner.definition) yield* checkCode(owner.definition, run, state)
      if (queue.graceOver && attempts.isBusy()) {
        yield* attempts.abandon()
        // What they reported as they stopped goes in one more batch.
        caughtUp = false
      }
      const last = departure(job, queue, batch, caughtUp)
      yield* commit(batch, last)
      act(batch)
      // The yield lets attempts that have just had their last reply end by themselves.
      if (last) return attempts.isBusy() ? yield* Effect.yieldNow() : undefined
      if (batch.after === 0) keepInTouch()
      setTimers(batch.now)
      awaitConversations()
      yield* yieldIfOverdue
    }
  })

  if (head) {
    keepInTouch()
    yield* Events.fold(head, state)
    yield* charges.endOrphans
  }
  queue.begin(head?.hasRequests ? yield* inbox.read : [])
  yield* Effect.tapDefect(loop, (cause) =>
    queue.suspect === undefined
      ? Effect.void
      : Effect.flatMap(Effect.zipRight(attempts.abandon(), refuse(job, owner, queue.suspect, cause)), (batch) =>
          commit(batch, { wakeAt: batch.now })
        )
  )
})
