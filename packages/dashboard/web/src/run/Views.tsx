import { Bot, ChartGantt, List, MessagesSquare, SlidersHorizontal, Workflow } from "lucide-react"
import type { View } from "../data/Route.ts"
import { GraphView } from "../graph/GraphView.tsx"
import { isTeamTurn } from "../model/Members.ts"
import { TaskPanel } from "../task/TaskPanel.tsx"
import { Boundary } from "../ui/Boundary.tsx"
import { Agents } from "../views/Agents.tsx"
import { Board } from "../views/Board.tsx"
import { Controls } from "../views/Controls.tsx"
import { Events } from "../views/Events.tsx"
import { Timeline } from "../views/Timeline.tsx"
import { leaveView, useLink, useScene } from "./Scene.ts"

const views = {
  graph: { label: "Graph", Icon: Workflow, Content: GraphView },
  timeline: { label: "Timeline", Icon: ChartGantt, Content: Timeline },
  agents: { label: "Agents", Icon: Bot, Content: Agents },
  board: { label: "Board", Icon: MessagesSquare, Content: Board },
  controls: { label: "Controls", Icon: SlidersHorizontal, Content: Controls },
  events: { label: "Events", Icon: List, Content: Events }
}

export const Views = () => {
  const { colony, head, place, run, tasks } = useScene()
  const link = useLink()
  const current = place.view ?? (head.facets.includes("colony") ? "agents" : "graph")
  const isOffered: Partial<Record<View, boolean>> = {
    agents: colony !== undefined || [...tasks.values()].some(isTeamTurn),
    board: colony !== undefined || run.channels().length > 0
  }
  const order: ReadonlyArray<View> = ["graph", "timeline", "agents", "board", "controls", "events"]
  const { Content } = views[current]
  return (
    <>
      <nav className="tabs" aria-label="Views">
        {order
          .filter((view) => view === current || (isOffered[view] ?? true))
          .map((view) => {
            const { Icon, label } = views[view]
            return (
              <a key={view} href={link({ ...leaveView, view })} aria-current={view === current && "page"}>
                <Icon />
                {label}
              </a>
            )
          })}
      </nav>
      <div className="stage">
        <Boundary key={current}>
          <Content />
        </Boundary>
        {place.task !== undefined && <TaskPanel key={`task ${place.task}`} id={place.task} />}
      </div>
    </>
  )
}
