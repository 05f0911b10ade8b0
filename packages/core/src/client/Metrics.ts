// Keeps the gauges of a fleet's status up to date.
import * as Cause from "effect/Cause"
import type { DurationInput } from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as Time from "../domain/Time.ts"
import * as Prometheus from "../text/Prometheus.ts"
import { toTaskError } from "../values/Thrown.ts"
import * as Arguments from "./Arguments.ts"
import * as Gauges from "./Gauges.ts"
import { holdOn, type SwarmOrColony } from "./Resources.ts"
import type { Runs } from "./RunsTypes.ts"

export interface MetricsOptions {
  /** The time between two looks at the store, each of three reads. Defaults to 10 seconds. */
  readonly interval?: DurationInput | undefined
  /** The most series of one gauge, 500 by default. What has none is counted under the label `overflow="true"`. */
  readonly maxSeries?: number | undefined
}

const isFresh = Metric.gauge("effect_swarm_status_fresh", {
  description: "1 if the latest look at the store succeeded, and 0 while the other gauges are from an earlier one"
})

/** Refreshes the gauges until the scope closes, and then sets them to 0. The first look is not waited for. */
export const publish = Effect.fnUntraced(function* (runs: Pick<Runs, "status">, options: MetricsOptions | undefined) {
  const { interval = 10_000, maxSeries = 500 } = yield* Arguments.metrics(options)
  const show = Gauges.make(maxSeries, yield* FiberRef.get(FiberRef.currentMetricLabels))
  let isFailing = false

  const refresh = Effect.matchCauseEffect(runs.status(), {
    onSuccess: (status) => Effect.sync(() => (show(status), (isFailing = false))),
    onFailure: (cause) => {
      const warning = `The metrics cannot read the store, and keep their last values: ${toTaskError(Cause.squash(cause)).message}`
      return Effect.map(isFailing ? Effect.void : Effect.logWarning(warning), () => (isFailing = true))
    }
  }).pipe(Effect.flatMap(() => Metric.set(isFresh, isFailing ? 0 : 1)))

  yield* Metric.set(isFresh, 0)
  yield* Effect.addFinalizer(() => Effect.map(Metric.set(isFresh, 0), () => show({ due: [], limits: [], queues: [] })))
  const round = Effect.zipRight(refresh, Effect.sleep(Time.millis(interval)))
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(round)))
})

export const prometheus = (): string => Prometheus.textOf(Metric.unsafeSnapshot())

export interface RunningMetrics {
  /** Every Effect metric of this process, in Prometheus's text format. It makes no store call. */
  readonly prometheus: () => string
  /** Stops the refreshing, and leaves the swarm open. */
  readonly close: () => Promise<void>
}

/** Keeps the status of a swarm's store as metrics, until `close`, or until the swarm closes. */
export const startMetrics = (swarm: Pick<SwarmOrColony, "close">, options?: MetricsOptions): Promise<RunningMetrics> =>
  holdOn(swarm, { own: "startMetrics", withEffect: "Metrics.layer" }, ([opened]) =>
    Effect.as(publish(opened.swarm, options), { prometheus })
  )
