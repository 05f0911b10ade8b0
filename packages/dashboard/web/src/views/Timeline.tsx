import type { Fold } from "@effect-swarm/core"
import { Route } from "lucide-react"
import { useMemo } from "react"
import { amend } from "../data/route.ts"
import { criticalPathOf, type Span, spansOf } from "../model/attempts.ts"
import { count, duration } from "../model/format.ts"
import { useClock, useLink, useScene } from "../run/scene.ts"
import { matching, TaskFilter } from "../run/TaskFilter.tsx"
import { Button } from "../ui/Form.tsx"
import { VirtualList } from "../ui/Lists.tsx"
import { labelOf, StatusIcon } from "../ui/Status.tsx"

interface Axis {
  readonly start: number
  readonly end: number
}

/** Spans that are alike, and too close to tell apart, become one bar. */
const barsOf = (spans: ReadonlyArray<Span>, { end: now, start }: Axis) => {
  const bars: Array<Span> = []
  for (const span of spans) {
    const last = bars.at(-1)
    const isAlike = last?.attempt === span.attempt && last.isWait === span.isWait
    if (last && isAlike && span.start - (last.end ?? now) < (now - start) / 200)
      bars.splice(-1, 1, { ...span, start: last.start })
    else if (span.start >= start) bars.push(span)
  }
  return bars
}

const Row = ({ axis, isCritical, task }: { task: Fold.Task; axis: Axis; isCritical: boolean }) => {
  const { eventsOf, place } = useScene()
  const link = useLink()
  const events = eventsOf(task.id)
  const spans = useMemo(() => spansOf(events), [events, events.length])
  const bars = barsOf(spans, axis)
  const share = (millis: number) => `${(100 * millis) / Math.max(1, axis.end - axis.start)}%`
  const worked = spans.reduce((sum, { end = axis.end, isWait, start }) => sum + (isWait ? 0 : end - start), 0)
  return (
    <a className="lane" href={link({ task: task.id })} aria-current={task.id === place.task} data-critical={isCritical}>
      <span className="name">
        <StatusIcon status={task.status} />
        <span className="clip grow">{task.id}</span>
        {isCritical && <Route role="img" aria-label="On the critical path" />}
      </span>
      <span className="track">
        {bars.map(({ attempt, end = axis.end, isWait, start, status }, index) => (
          <span
            key={index}
            data-status={status}
            data-wait={isWait}
            title={`Attempt ${attempt}: ${labelOf(status)}, ${duration(end - start)}`}
            style={{ left: share(start - axis.start), width: share(end - start) }}
          />
        ))}
        {bars.length === 0 && spans.length > 0 && <small>before the fork</small>}
      </span>
      <small>{spans.length > 0 && duration(worked)}</small>
    </a>
  )
}

export const Timeline = () => {
  const scene = useScene()
  const { place, run, tasks } = scene
  const axis = { start: run.createdAt, end: useClock() }
  const critical = useMemo(() => criticalPathOf(scene), [tasks])
  const shown = useMemo(
    () => matching([...tasks.values()], place).filter(({ id }) => !place.critical || critical.has(id)),
    [critical, place, tasks]
  )
  return (
    <div className="view timeline">
      <div className="toolbar">
        <TaskFilter counts={run.counts} />
        <Button
          icon={Route}
          label={`Critical path (${count(critical.size)})`}
          aria-pressed={!!place.critical}
          onClick={() => amend({ critical: place.critical ? undefined : "yes" })}
        />
      </div>
      <div className="lane axis" aria-hidden>
        <small>Task</small>
        <span className="track">
          {[0, 1, 2, 3].map((quarter) => (
            <small key={quarter}>{quarter === 0 ? "0" : duration(((axis.end - axis.start) * quarter) / 4)}</small>
          ))}
        </span>
        <small>Worked</small>
      </div>
      <VirtualList label="Timeline" items={shown} rowHeight={32} empty="No task matches.">
        {(task) => <Row task={task} axis={axis} isCritical={critical.has(task.id)} />}
      </VirtualList>
    </div>
  )
}
