import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import type { MetricLabel } from "effect/MetricLabel"
import { keyOf } from "../domain/Run.ts"
import { CommitUnknown } from "../domain/RunErrors.ts"
import type { Batch } from "./Batch.ts"
import * as Heads from "../services/Heads.ts"
import type { OpeningError } from "./Signal.ts"
import type { Tenure } from "./Tenure.ts"
import { isTransient, rideOut } from "../services/Outages.ts"

const commitTime = Metric.histogram(
  "effect_swarm_commit_ms",
  MetricBoundaries.exponential({ start: 0.5, factor: 2, count: 16 })
)

const queuedTasks = Metric.counter("effect_swarm_queued_tasks")

/** The slowest that a store is expected to take in a large commit. */
const bytesPerMilli = 1000

/** Makes a driver's batches durable, and gives its lease back at the end. */
export class Writer {
  private readonly tenure: Tenure
  private readonly labels: ReadonlyArray<MetricLabel>
  private released = false
  private queued = 0
  /** While the run is driven, `wakeAt` only has to be in the past. A constant spares the store its index. */
  private wakeAt: number | undefined

  constructor(tenure: Tenure, labels: ReadonlyArray<MetricLabel>) {
    this.labels = labels
    this.tenure = tenure
  }

  private send(batch: Batch, release: boolean): Effect.Effect<void, OpeningError> {
    const { lease, run, state, store } = this.tenure
    const { after, consumed, now, stored: events } = batch
    const head = Heads.updateOf(state, release ? Heads.wakeAtOf(state, now) : (this.wakeAt ??= now))
    if (after === 0)
      return store.create({ origin: Heads.originOf(run, state), head, events, lease: release ? null : lease.terms })
    return store.commit(run, {
      token: lease.terms.token,
      after,
      events,
      head,
      consumed,
      progress: release || batch.isProgress,
      release
    })
  }

  private showQueued(count: number) {
    if (count !== this.queued) queuedTasks.unsafeUpdate(count - this.queued, this.labels)
    this.queued = count
  }

  /** Repeats the commit unchanged for as long as a lease lasts. The `last` one also releases the lease, if it has events. */
  commit(batch: Batch, last: boolean): Effect.Effect<void, OpeningError> {
    if (batch.events.length + batch.consumed.length === 0) return Effect.void
    const { run, state, timers, timing } = this.tenure
    const release = last && batch.events.length > 0
    const sent = timers.bounded(this.send(batch, release), timing.leaseTtl + batch.size / bytesPerMilli)
    const stored = () => {
      this.released = release
      commitTime.unsafeUpdate(timers.now() - batch.now, this.labels)
      this.showQueued(state.tasks.counts.pending)
      return Effect.void
    }
    const unknown = (error: OpeningError) =>
      isTransient(error) ? new CommitUnknown({ ...keyOf(run), detail: error.message }) : error
    return Effect.matchEffect(sent, {
      onSuccess: stored,
      onFailure: (error) => Effect.flatMap(Effect.mapError(rideOut(timing, sent, error), unknown), stored)
    })
  }

  close(): Effect.Effect<void> {
    this.showQueued(0)
    return this.released ? Effect.void : this.tenure.lease.release
  }
}
