import type { Fold } from "@effect-swarm/core"
import { Route } from "lucide-react"
import { useMemo } from "react"
import { amend } from "../data/Route.ts"
import { criticalPathOf, type Span, spansOf } from "../model/Attempts.ts"
import { count, duration } from "../model/Format.ts"
import { restsOf, type Timescale, timescaleOf } from "../model/Timescale.ts"
import { useClock, useLink, useScene } from "../run/Scene.ts"
import { matching, TaskFilter } from "../run/TaskFilter.tsx"
import { Id } from "../ui/Content.tsx"
import { Button } from "../ui/Form.tsx"
import { VirtualList } from "../ui/Lists.tsx"
import { labelOf, StatusIcon } from "../ui/Status.tsx"

/** Spans that are alike, and too close to tell apart, become one bar. */
const barsOf = (spans: ReadonlyArray<Span>, { now, shareOf }: Timescale) => {
  const bars: Array<Span> = []
  for (const span of spans) {
    const last = bars.at(-1)
    const isAlike = last?.attempt === span.attempt && last.isWait === span.isWait
    const isNear = isAlike && shareOf(span.start) - shareOf(last.end ?? now) < 0.005
    if (isNear) bars.splice(-1, 1, { ...span, start: last.start })
    else bars.push(span)
  }
  return bars
}

const Row = ({ isCritical, scale, task }: { task: Fold.Task; scale: Timescale; isCritical: boolean }) => {
  const { eventsOf, place } = useScene()
  const link = useLink()
  const events = eventsOf(task.id)
  const spans = useMemo(() => spansOf(events), [events, events.length])
  const { now, shareOf } = scale
  const worked = spans.reduce((sum, { end = now, isWait, start }) => sum + (isWait ? 0 : end - start), 0)
  return (
    <a className="lane" href={link({ task: task.id })} aria-current={task.id === place.task} data-critical={isCritical}>
      <span className="name">
        <StatusIcon status={task.status} />
        <Id>{task.id}</Id>
        {isCritical && <Route role="img" aria-label="On the critical path" />}
      </span>
      <span className="track">
        {barsOf(spans, scale).map(({ attempt, end = now, isWait, start, status }, index) => (
          <span
            key={index}
            data-status={status}
            data-wait={isWait}
            title={`Attempt ${attempt}: ${labelOf(status)}, ${duration(end - start)}`}
            style={{ left: `${100 * shareOf(start)}%`, width: `${100 * (shareOf(end) - shareOf(start))}%` }}
          />
        ))}
      </span>
      <small>{spans.length > 0 && duration(worked)}</small>
    </a>
  )
}

export const Timeline = () => {
  const scene = useScene()
  const { place, run, tasks } = scene
  const rests = useMemo(() => restsOf(scene), [tasks])
  const scale = timescaleOf(scene.event(1)?.timestamp ?? 0, useClock(), rests)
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
        {scale.isSqueezed && <small className="end">Time in which the run stood still is drawn shorter.</small>}
      </div>
      <div className="lane axis" aria-hidden>
        <small>Task</small>
        <span className="track">
          {[0, 0.25, 0.5, 0.75].map((share) => (
            <small key={share}>{share === 0 ? "0" : duration(scale.elapsedAt(share))}</small>
          ))}
        </span>
        <small>Worked</small>
      </div>
      <VirtualList label="Timeline" items={shown} rowHeight={32} empty="No task matches.">
        {(task) => <Row task={task} scale={scale} isCritical={critical.has(task.id)} />}
      </VirtualList>
    </div>
  )
}
