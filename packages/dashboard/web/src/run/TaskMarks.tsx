import type { Fold } from "@effect-swarm/core"
import { originOf } from "../model/Origins.ts"
import { Section } from "../ui/Content.tsx"
import { First } from "../ui/Lists.tsx"
import { useLink, useScene } from "./Scene.ts"

/** In a fork, what became of the task. */
export const Origin = ({ task }: { task: Fold.Task }) => {
  const scene = useScene()
  const origin = scene.fork && originOf(scene, scene.fork, task)
  return (
    origin && (
      <span className="origin" data-origin={origin}>
        {origin}
      </span>
    )
  )
}

export const TaskLink = ({ id }: { id: string }) => (
  <a
    className="chip dotted"
    data-status={useScene().tasks.get(id)?.status}
    href={useLink()({ task: id, tab: undefined })}
  >
    <span className="clip">{id}</span>
  </a>
)

export const Related = ({ ids = [], title }: { title: string; ids: ReadonlyArray<string> | undefined }) =>
  ids.length > 0 && (
    <Section title={title}>
      <div className="chips">
        <First items={[...new Set(ids)]}>{(id) => <TaskLink key={id} id={id} />}</First>
      </div>
    </Section>
  )
