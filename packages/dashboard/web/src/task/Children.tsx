import type { Child, Fold } from "@effect-swarm/core"
import { hrefOf, placeOf } from "../data/Route.ts"
import { useScene } from "../run/Scene.ts"
import { Section } from "../ui/Content.tsx"
import { First } from "../ui/Lists.tsx"
import { Status } from "../ui/Status.tsx"

export const ChildLink = ({ child: { definition, name, runId, status } }: { child: Child }) => (
  <div className="heading">
    <a className="clip" href={hrefOf(placeOf({ scope: useScene().head.scope, runId }))} title={runId}>
      {name} <small>{definition}</small>
    </a>
    {status === "unknown" ? <Status status="crashed" label="never answered" /> : <Status status={status} />}
  </div>
)

export const Children = ({ task: { children } }: { task: Fold.Task }) =>
  children.length > 0 && (
    <Section title="Child runs">
      <First items={children} step={10}>
        {(child) => <ChildLink key={child.runId} child={child} />}
      </First>
    </Section>
  )
