// A fleet's status as gauges. Effect never forgets a series, so their number has a bound.
import * as Metric from "effect/Metric"
import * as MetricLabel from "effect/MetricLabel"
import { oneLine } from "../text/Escape.ts"
import type { DueRuns, FleetStatus, LimitStatus, QueueStatus } from "./StatusTypes.ts"

type Labels = ReadonlyArray<MetricLabel.MetricLabel>

interface Measure<Row> {
  readonly gauge: Metric.Metric.Gauge<number>
  readonly of: (row: Row) => number
  /** For rows that share a series. */
  readonly combine: (a: number, b: number) => number
}

/** Gauges that have the same labels. */
interface Family<Row> {
  readonly labelsOf: (row: Row) => Readonly<Record<string, string>>
  readonly hasWaiting: (row: Row) => boolean
  readonly measures: ReadonlyArray<Measure<Row>>
}

const measure =
  (combine: (a: number, b: number) => number) =>
  <Row>(name: string, description: string, of: (row: Row) => number): Measure<Row> => ({
    gauge: Metric.gauge(`effect_swarm_${name}`, { description }),
    of,
    combine
  })

const [total, most] = [measure((a, b) => a + b), measure(Math.max)]

const due: Family<DueRuns> = {
  labelsOf: ({ definition, scope }) => ({ scope, definition }),
  hasWaiting: () => true,
  measures: [
    total("due_runs", "Runs that wait only for a worker", (row) => row.count),
    most("due_oldest_ms", "How long the oldest of them has been due", (row) => row.oldestAge)
  ]
}

const limits: Family<LimitStatus> = {
  labelsOf: ({ key }) => ({ key }),
  hasWaiting: ({ waiters }) => waiters > 0,
  measures: [
    total("limit_holders", "Calls that hold a permit of the key", (row) => row.holders),
    total("limit_waiters", "Calls that wait for a permit of the key", (row) => row.waiters),
    most("limit_held_back_ms", "How long a Retry-After still holds the key back", (row) => row.heldBackFor)
  ]
}

const queues: Family<QueueStatus> = {
  labelsOf: ({ key }) => ({ key }),
  hasWaiting: ({ waiting }) => waiting > 0,
  measures: [
    total("queue_admitted_runs", "Unfinished runs that the queue has let start", (row) => row.admitted),
    total("queue_waiting_runs", "Runs that wait for their turn in the queue", (row) => row.waiting)
  ]
}

const publisherOf = <Row>({ hasWaiting, labelsOf, measures }: Family<Row>, maxSeries: number, given: Labels) => {
  const overflow: Labels = [MetricLabel.make("overflow", "true"), ...given]
  const series = new Map<string, Labels>()

  const seriesOf = (row: Row) => {
    // A lone surrogate has no UTF-8, so two such keys would be one series to an exporter.
    const pairs = Object.entries(labelsOf(row)).map(([label, text]) => [label, oneLine(text)] as const)
    const name = JSON.stringify(pairs)
    // Keys that come and go without a wait must not use up the series of those that matter.
    if (!series.has(name) && series.size < (hasWaiting(row) ? maxSeries : Math.floor(maxSeries / 2)))
      series.set(name, [...pairs.map(([label, text]) => MetricLabel.make(label, text)), ...given])
    return series.get(name) ?? overflow
  }

  return (rows: ReadonlyArray<Row>) => {
    const placed = rows.map((row) => [seriesOf(row), row] as const)
    for (const { combine, gauge, of } of measures) {
      const values = new Map([overflow, ...series.values()].map((labels) => [labels, 0]))
      for (const [labels, row] of placed) values.set(labels, combine(values.get(labels) ?? 0, of(row)))
      for (const [labels, value] of values) gauge.unsafeUpdate(value, labels)
    }
  }
}

/** Gives the function that sets every gauge from a status, and so to 0 where that has no row for it. */
export const make = (maxSeries: number, labels: Labels): ((status: FleetStatus) => void) => {
  const showDue = publisherOf(due, maxSeries, labels)
  const showLimits = publisherOf(limits, maxSeries, labels)
  const showQueues = publisherOf(queues, maxSeries, labels)
  return (status) => {
    showDue(status.due)
    showLimits(status.limits)
    showQueues(status.queues)
  }
}
