import type { Fold } from "@effect-swarm/core"
import { date, duration } from "../model/Format.ts"
import { lengthOf } from "../model/Gaps.ts"
import { kinds, outcomeOf, type Span, spansOf } from "../model/Spans.ts"
import { useCourse } from "../run/Scene.ts"
import { Facts, Text } from "../ui/Content.tsx"
import { Latest } from "../ui/Lists.tsx"
import { Status } from "../ui/Status.tsx"

const Attempt = ({ isLatest, spans, task }: { task: Fold.Task; spans: ReadonlyArray<Span>; isLatest: boolean }) => {
  const work = spans.filter(({ kind }) => kind === "work")
  const [first, last] = [work[0], work.at(-1)]
  if (!first || !last) return null
  const { error, status = isLatest ? task.status : undefined } = outcomeOf(last)
  const title = `Attempt ${first.attempt}${first.isCopied ? ", in the original" : ""}`
  const waits = Array.from(
    Map.groupBy(
      spans.filter(({ end, kind, start }) => kind !== "work" && end > start),
      ({ kind }) => kind
    ),
    ([kind, some]) => [kinds[kind], duration(lengthOf(some))]
  )
  // Work that left no event before a crash cannot be told from the time that the driver was gone.
  const worked = `${last.hasCrashed ? "At least " : ""}${duration(lengthOf(work))}`
  return (
    <section className="card padded" aria-label={title}>
      <div className="heading">
        <h3>{title}</h3>
        {status && <Status status={status} />}
      </div>
      <Facts facts={{ Started: date(first.start), Worked: worked, ...Object.fromEntries(waits) }} />
      {error && <Text>{error}</Text>}
    </section>
  )
}

export const Attempts = ({ task }: { task: Fold.Task }) => {
  // The wait before an attempt's first step counts as its own.
  const spans = spansOf(useCourse(), task)
  const firstOwn = spans.find(({ isCopied, kind }) => kind === "work" && !isCopied)
  const attempts = [
    ...Map.groupBy(spans, ({ attempt, isCopied, start }) =>
      JSON.stringify([isCopied, !isCopied && firstOwn && start <= firstOwn.start ? firstOwn.attempt : attempt])
    )
  ]
  if (task.attempt === 0 || !spans.some(({ kind }) => kind === "work"))
    return <p className="calm">It has not started.</p>
  return (
    <Latest items={attempts}>
      {([key, some]) => <Attempt key={key} task={task} spans={some} isLatest={key === attempts.at(-1)?.[0]} />}
    </Latest>
  )
}
