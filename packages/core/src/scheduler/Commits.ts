import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import type { MetricLabel } from "effect/MetricLabel"
import * as Heads from "../services/Heads.ts"
import { type Append, type AppendError, Journal } from "../services/Journal.ts"
import { wasCutOff } from "../services/Summaries.ts"
import { signatureOf } from "../values/Formats.ts"
import type { Batch } from "./Batch.ts"
import type { Job } from "./Job.ts"
import { release } from "./Lease.ts"

const commitTime = Metric.histogram(
  "effect_swarm_commit_ms",
  MetricBoundaries.exponential({ start: 0.5, factor: 2, count: 16 })
)

const queuedTasks = Metric.counter("effect_swarm_queued_tasks")

/** Makes a driver's batches durable. `close` gives the lease back, if no commit has. */
export const committerOf = (job: Job, journal: Journal, clock: Clock.Clock, labels: ReadonlyArray<MetricLabel>) => {
  const { lease, run } = job
  const began = Math.floor(clock.unsafeCurrentTimeMillis())
  /** A run may get a little further before each crash, so after one nothing counts until the driver has outlived a lease. */
  const provenAt = job.head && (job.head.claims > 1 || wasCutOff(job.head)) ? began + lease.ttl : 0
  let hasLimits = job.head !== undefined && Either.getOrUndefined(signatureOf(job.head))?.hasLimits === true
  let isReleased = false
  let queued = 0
  const showQueued = (count: number) => {
    if (count !== queued) queuedTasks.unsafeUpdate(count - queued, labels)
    queued = count
  }
  const close = () => {
    showQueued(0)
    return isReleased ? Effect.void : release(job)
  }

  /** The last commit says when the run next needs a driver. */
  const commit = (batch: Batch, last?: { readonly wakeAt: number | null }): Effect.Effect<void, AppendError> => {
    const { after, consumed, events: added, state, stored: events } = batch
    const staysDue = !last || (last.wakeAt ?? Infinity) <= batch.now
    if (events.length + consumed.length === 0 && staysDue) return Effect.void
    const releases = last !== undefined && events.length > 0
    // While the run is driven, `wakeAt` only has to be in the past. A constant spares the store its index.
    const head = Heads.updateOf(state, last ? last.wakeAt : Math.min(began, job.head?.wakeAt ?? began))
    const isChanged = added[0]?.type === "run.upgraded" || hasLimits !== state.control.hasLimits
    const signature = isChanged ? JSON.stringify(Heads.signatureFor(state)) : undefined
    const progress = last !== undefined || (batch.now >= provenAt && batch.isProgress)
    const append: Append =
      after === 0
        ? { origin: Heads.originOf(run, state), head, events, lease: releases ? null : lease }
        : { run, token: lease.token, after, events, head, consumed, progress, release: releases, signature }
    return Effect.map(journal.append(append), () => {
      isReleased = releases
      hasLimits = state.control.hasLimits
      if (progress) job.trial?.end()
      commitTime.unsafeUpdate(clock.unsafeCurrentTimeMillis() - batch.now, labels)
      showQueued(state.tasks.counts.pending)
    })
  }

  return { commit, close }
}
