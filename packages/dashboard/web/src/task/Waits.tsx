import type { Fold, Step } from "@effect-swarm/core"
import { date, fromNow } from "../model/Format.ts"
import { subjectOf } from "../model/Waits.ts"
import { useClock } from "../run/Scene.ts"
import { SendValue } from "../run/SendValue.tsx"
import { Section } from "../ui/Content.tsx"
import { First } from "../ui/Lists.tsx"
import { Subject } from "../ui/Subject.tsx"
import { useIsAttended, useKept } from "../ui/UseKept.ts"

const Until = ({ wait: { kind, startedAt, until } }: { wait: Step }) => {
  const now = useClock()
  if (until === undefined) return `Since ${date(startedAt)}`
  return `${kind === "receive" ? "It times out on" : "Until"} ${date(until)} (${fromNow(until, now)})`
}

/** A task's open waits. One that ends keeps its place while the person may be about to send it a value. */
export const Waits = ({ task }: { task: Fold.Task }) => {
  const mode = useIsAttended(".waits, dialog") ? "grow" : "follow"
  const { kept } = useKept(task.waits, ({ stepId }) => stepId, mode)
  if (kept.length === 0) return null
  return (
    <Section title="Waiting for">
      <First items={kept} step={10}>
        {({ isGone, item: wait, key }) => (
          <div key={key} className="heading waits" data-status="waiting" data-gone={isGone}>
            <span className="grow">
              <strong>{subjectOf(wait)}</strong>
              <small>{isGone ? "This wait is over." : <Until wait={wait} />}</small>
            </span>
            {wait.kind === "receive" && (
              <Subject name={key}>
                <SendValue topic={wait.topic} obstacle={isGone ? "This wait is over." : undefined} />
              </Subject>
            )}
          </div>
        )}
      </First>
    </Section>
  )
}
