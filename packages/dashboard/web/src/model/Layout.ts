import { Graph as Dagre, layout as arrange } from "@dagrejs/dagre"
import type { Graph } from "./Graph.ts"

export const nodeSize = { width: 196, height: 70 }

const gap = { x: 56, y: 16 }

export interface Point {
  readonly x: number
  readonly y: number
}

/** The nodes' centres, and the points that each edge passes on its way, in the graph's order. */
export interface Layout {
  readonly width: number
  readonly height: number
  readonly centres: ReadonlyMap<string, Point>
  readonly bends: ReadonlyArray<ReadonlyArray<Point>>
}

const untangled = ({ edges, nodes }: Graph): Layout => {
  const graph = new Dagre().setGraph({ rankdir: "LR", nodesep: gap.y, ranksep: gap.x, edgesep: 12 })
  // Dagre keeps names as the keys of plain objects, where some ids would be special.
  const names = new Map(nodes.map((node, index) => [node, `n${index}`]))
  const nameOf = (node: Graph["nodes"][number]) => names.get(node) ?? ""
  for (const node of nodes) graph.setNode(nameOf(node), { ...nodeSize })
  for (const { from, to } of edges) graph.setEdge(nameOf(from), nameOf(to), {})
  arrange(graph)
  const { height, width } = graph.graph()
  // Dagre is as happy with a layout upside down, and a reader expects the first task at the top.
  const placed: Array<Point> = nodes.map((node) => graph.node(nameOf(node)))
  const descent = placed.reduce((sum, { x, y }, index) => {
    const next = placed[index + 1]
    return sum + (next?.x === x ? Math.sign(next.y - y) : 0)
  }, 0)
  const upright = ({ x, y }: Point) => ({ x, y: descent < 0 ? height - y : y })
  return {
    width,
    height,
    centres: new Map(nodes.map((node) => [node.id, upright(graph.node(nameOf(node)))])),
    // Every other point is level with a column, and the rest lie in the gaps.
    bends: edges.map(({ from, to }) => {
      const points: Array<Point> = graph.edge(nameOf(from), nameOf(to)).points
      return points
        .slice(1, -1)
        .filter((_, index) => index % 2 === 1)
        .map(upright)
    })
  }
}

const inColumns = ({ nodes }: Graph): Layout => {
  const columns = [...Map.groupBy(nodes, ({ column }) => column).values()]
  const step = { x: nodeSize.width + gap.x, y: nodeSize.height + gap.y }
  const rows = columns.reduce((most, { length }) => Math.max(most, length), 0)
  const centres = columns.flatMap((members, column) =>
    members.map(({ id }, row): [string, Point] => [
      id,
      { x: column * step.x + nodeSize.width / 2, y: (row + (rows - members.length) / 2) * step.y + nodeSize.height / 2 }
    ])
  )
  return { width: columns.length * step.x - gap.x, height: rows * step.y - gap.y, centres: new Map(centres), bends: [] }
}

/** Untangling takes more than linear time, so a large graph gets plain columns. */
export const layoutOf = (graph: Graph): Layout => {
  const size = graph.edges.reduce((sum, { from, to }) => sum + to.column - from.column, graph.nodes.length)
  return size <= 250 ? untangled(graph) : inColumns(graph)
}

/** Equal for two graphs with the same layout. */
export const shapeOf = ({ edges, nodes }: Graph) =>
  JSON.stringify([nodes.map(({ id }) => id), edges.map(({ from, to }) => [from.id, to.id])])
