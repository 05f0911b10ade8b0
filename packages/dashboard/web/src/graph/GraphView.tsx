import type { Fold } from "@effect-swarm/core"
import { Workflow } from "lucide-react"
import { useMemo, useState } from "react"
import { graphOf } from "../model/Graph.ts"
import { layoutOf, nodeSize, type Point, shapeOf } from "../model/Layout.ts"
import { isWaiting, needsPerson } from "../model/Tasks.ts"
import { useScene } from "../run/Scene.ts"
import { Empty } from "../ui/Notices.tsx"
import { Canvas } from "./Canvas.tsx"
import { GroupPanel } from "./GroupPanel.tsx"
import { NodeCard } from "./NodeCard.tsx"

const isActive = (task: Fold.Task) => task.status === "running" || needsPerson(task) || isWaiting(task)

const hasFailed = ({ status }: Fold.Task) => status === "failed"

const half = nodeSize.width / 2

const origin: Point = { x: 0, y: 0 }

/** From one card's right to another's left, running straight through each column on the way. */
const pathOf = (from: Point, bends: ReadonlyArray<Point>, to: Point) => {
  let last = from
  const legs = [...bends, to].map((next) => {
    const middle = (last.x + next.x) / 2
    const leg = `L${last.x + half},${last.y} C${middle},${last.y} ${middle},${next.y} ${next.x - half},${next.y}`
    last = next
    return leg
  })
  return `M${from.x + half},${from.y} ${legs.join(" ")} m-6,-4 l6,4 l-6,4`
}

export const GraphView = () => {
  const { place, tasks } = useScene()
  const graph = useMemo(() => graphOf(tasks), [tasks])
  const shape = useMemo(() => shapeOf(graph), [graph])
  // Most events change only a status, and then nothing moves.
  const layout = useMemo(() => graph.nodes[0] && layoutOf(graph), [shape])
  // A graph too wide for the screen opens where something is going on, or else went wrong.
  const [opening] = useState(
    () => [isActive, hasFailed].map((test) => graph.nodes.find((node) => node.tasks.some(test))).find(Boolean)?.id
  )
  if (!layout) return <Empty icon={Workflow} title="The run has no tasks at this point" />

  const centreOf = (id: string) => layout.centres.get(id) ?? origin
  const chosenId = place.task ?? place.group
  const chosen = chosenId === undefined ? undefined : graph.nodeOf.get(chosenId)
  const focusId = chosen?.id ?? opening
  const group = place.task === undefined ? chosen : undefined
  return (
    <>
      <Canvas size={layout} focusId={focusId} focus={focusId === undefined ? undefined : layout.centres.get(focusId)}>
        {(left, right) => (
          <>
            <svg aria-hidden>
              {graph.edges.map(({ from, kind, to }, index) => {
                const [start, end] = [centreOf(from.id), centreOf(to.id)]
                if (end.x < left || start.x > right) return null
                const d = pathOf(start, layout.bends[index] ?? [], end)
                return <path key={index} d={d} data-kind={kind} data-chosen={from === chosen || to === chosen} />
              })}
            </svg>
            {graph.nodes.map((node) => {
              const centre = centreOf(node.id)
              if (centre.x < left || centre.x > right) return null
              return <NodeCard key={node.id} node={node} centre={centre} isChosen={node === chosen} />
            })}
          </>
        )}
      </Canvas>
      {group && <GroupPanel key={group.id} group={group} />}
    </>
  )
}
