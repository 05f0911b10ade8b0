import { useMemo } from "react"
import { date, plural } from "../model/Format.ts"
import type { EventOf } from "../model/Journal.ts"
import { unreceivedOf } from "../model/Waits.ts"
import { Body } from "../run/Body.tsx"
import { useScene } from "../run/Scene.ts"
import { SendValue } from "../run/SendValue.tsx"
import { Section } from "../ui/Content.tsx"
import { Output } from "../ui/Data.tsx"
import { Expandable } from "../ui/Expandable.tsx"
import { First } from "../ui/Lists.tsx"
import { useEver } from "../ui/UseKept.ts"

const Topic = ({ sent, topic }: { topic: string; sent: ReadonlyArray<EventOf<"value.sent">> }) => {
  const summary = (
    <>
      <strong className="clip grow">{topic}</strong>
      <small>{plural(sent.length, "value")}</small>
    </>
  )
  return (
    <Expandable summary={summary}>
      <First items={sent} step={10}>
        {({ by, sequence, timestamp }) => (
          <Section key={sequence} title={`Sent on ${date(timestamp)}${by ? ` by ${by}` : ""}`}>
            <Body of={sequence}>{(value) => <Output value={value} />}</Body>
          </Section>
        )}
      </First>
    </Expandable>
  )
}

/** The values that were sent to the run, and that nobody has received. */
export const Unreceived = () => {
  const scene = useScene()
  const topics = useMemo(() => [...unreceivedOf(scene)], [scene.tasks])
  if (!useEver(scene.canSteer || topics.length > 0)) return null
  return (
    <section className="card padded" aria-label="Values not received">
      <div className="heading">
        <h2>Values not received</h2>
        <SendValue />
      </div>
      {topics.length === 0 && (
        <p className="muted">None. A value waits here until a receive takes it from its topic.</p>
      )}
      <First items={topics}>{([topic, sent]) => <Topic key={topic} topic={topic} sent={sent} />}</First>
    </section>
  )
}
