import * as Effect from "effect/Effect"
import type { Draft } from "../domain/Event.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { RequestRefused } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { Placer } from "../attempt/TaskRunner.ts"
import type { Batch } from "./Batch.ts"
import type { DriverError, Envelope, Signal } from "./Signal.ts"

const isAdmission = ({ command }: Envelope) => command._tag === "Attempt" && command.move._tag === "Admit"

/** What a driver has yet to decide, and how it turns that into the next batch. */
export class Agenda {
  /** Whether tasks may start. */
  dispatch: boolean
  draining = false
  graceOver = false
  /** Set if attempts run elsewhere, so that a task starts only with a slot there. */
  placer: Placer | undefined
  private readonly run: RunRef
  private readonly token: string
  private readonly signalled = Effect.unsafeMakeLatch()
  private backlog: Array<Signal> = []
  /** Calls that want admission, oldest first. They come last in a batch, after whatever frees room for them. */
  private asking: Array<Envelope> = []

  constructor(run: RunRef, token: string, dispatch: boolean) {
    this.run = run
    this.token = token
    this.dispatch = dispatch
  }

  readonly signal = (signal: Signal): void => {
    this.backlog.push(signal)
    this.signalled.unsafeOpen()
  }

  /** Puts these before all that was signalled so far. */
  begin(signals: ReadonlyArray<Signal>): void {
    this.backlog = [...signals, ...this.backlog]
  }

  /** Waits until something has queued, unless something has. */
  get news(): Effect.Effect<void> | undefined {
    if (this.backlog.length > 0) return undefined
    this.signalled.unsafeClose()
    return this.signalled.await
  }

  private drain() {
    this.draining = true
    this.dispatch = false
  }

  private decide(batch: Batch, envelope: Envelope) {
    const { command, inboxId, reply } = envelope
    const decision = Machine.decide(batch.state, command, { now: batch.now, dispatch: this.dispatch })
    if (decision === "Wait") return void this.asking.push(envelope)
    batch.add(decision.drafts)
    if (decision.reply._tag === "Admitted") envelope.admitted = true
    if (inboxId !== undefined) batch.consumed.push(inboxId)
    if (reply) batch.replies.push([reply, decision.reply])
    if (command._tag === "Drain" && command.lease === this.token) this.drain()
    return decision.reply
  }

  private take(batch: Batch, signal: Signal): DriverError | RequestRefused | undefined {
    if (signal._tag === "Failure") return signal.error
    if (signal._tag === "Timer")
      batch.exhaust(() => (batch.state.control.cancelling ? [] : Machine.dueTimer(batch.state, batch.now)))
    else if (signal._tag === "Slots") return undefined
    else if (signal._tag === "Drain") this.drain()
    else if (signal._tag === "GraceOver") this.graceOver = true
    else if (isAdmission(signal)) this.asking.push(signal)
    else {
      const reply = this.decide(batch, signal)
      if (signal.vital && reply?._tag === "Refused")
        return new RequestRefused({ ...keyOf(this.run), reason: reply.reason })
    }
    return undefined
  }

  /** Decides what has queued, and then what follows from it. It says whether all of that fitted, or why to stop. */
  decideInto(batch: Batch): boolean | DriverError | RequestRefused {
    let taken = 0
    for (const signal of this.backlog) {
      if (batch.isFull) break
      const failure = this.take(batch, signal)
      if (failure) return failure
      taken++
    }
    this.backlog = this.backlog.slice(taken)
    for (const envelope of this.asking.splice(0)) {
      if (batch.isFull) this.asking.push(envelope)
      else if (!envelope.withdrawn) this.decide(batch, envelope)
    }
    const moment = { now: batch.now, dispatch: this.dispatch, availability: this.placer?.availability }
    return batch.exhaust(() => this.placed(batch, Machine.next(batch.state, moment)))
  }

  private placed({ state }: Batch, drafts: ReadonlyArray<Draft>) {
    const event = this.placer && drafts[0]?.event
    const task = event?.type === "task.started" ? state.tasks.byId.get(event.taskId) : undefined
    if (task) this.placer?.reserve(task.id, task.lane.binding)
    return drafts
  }
}
