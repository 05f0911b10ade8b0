import type { Fold } from "@effect-swarm/core"
import { type Span, spansOf } from "../model/Attempts.ts"
import { date, duration } from "../model/Format.ts"
import { useClock, useScene } from "../run/Scene.ts"
import { Facts, Text } from "../ui/Content.tsx"
import { Latest } from "../ui/Lists.tsx"
import { Status } from "../ui/Status.tsx"

export const Attempts = ({ task }: { task: Fold.Task }) => {
  const now = useClock()
  const attempts = [...Map.groupBy(spansOf(useScene().eventsOf(task.id)), ({ attempt }) => attempt)]
  const lengthOf = (spans: ReadonlyArray<Span>) =>
    spans.length === 0 ? undefined : duration(spans.reduce((sum, { end = now, start }) => sum + end - start, 0))
  if (attempts.length === 0) return <p className="calm">It has not started.</p>
  return (
    <Latest items={attempts}>
      {([attempt, spans]) => {
        const work = spans.filter(({ isWait }) => !isWait)
        const { error, status = "running" } = work.at(-1) ?? {}
        const ending = status === "running" ? "cancelled" : status
        return (
          <section key={attempt} className="card padded" aria-label={`Attempt ${attempt}`}>
            <div className="heading">
              <h3>Attempt {attempt}</h3>
              <Status status={attempt === task.attempt && status === "running" ? task.status : ending} />
            </div>
            <Facts
              facts={{
                Started: spans[0] && date(spans[0].start),
                Worked: lengthOf(work),
                "Waited for a person": lengthOf(spans.filter(({ isWait }) => isWait))
              }}
            />
            {error && <Text>{error}</Text>}
          </section>
        )
      }}
    </Latest>
  )
}
