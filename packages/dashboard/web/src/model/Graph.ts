import type { Fold } from "@effect-swarm/core"
import { columnsOf, type Link, linksOf } from "./Links.ts"
import { bindingOf } from "./Tasks.ts"

/** One task, or a group of them. Its id is its first task's. */
export interface Node {
  readonly id: string
  readonly first: Fold.Task
  readonly tasks: ReadonlyArray<Fold.Task>
  readonly column: number
}

export interface Edge {
  readonly from: Node
  readonly to: Node
  readonly kind: Link["kind"]
}

export interface Graph {
  readonly nodes: ReadonlyArray<Node>
  readonly edges: ReadonlyArray<Edge>
  readonly nodeOf: ReadonlyMap<string, Node>
}

/** More tasks than this, of one binding and with the same things before them, become a group. */
const widestFan = 8

const tallestColumn = 16

const groupBy = (tasks: ReadonlyArray<Fold.Task>, keyOf: (task: Fold.Task) => string) => [
  ...Map.groupBy(tasks, keyOf).values()
]

/** The run's graph. However many tasks it has, each column stays short enough to read. */
export const graphOf = (tasks: ReadonlyMap<string, Fold.Task>): Graph => {
  const links = linksOf(tasks)
  const nodeOf = new Map<string, Node>()
  const nodes: Array<Node> = []
  const edges: Array<Edge> = []
  const sourcesOf = (task: Fold.Task) => new Set(links.get(task)?.map(({ from }) => nodeOf.get(from.id)?.id))
  const likenessOf = (task: Fold.Task) => JSON.stringify([bindingOf(task), ...[...sourcesOf(task)].toSorted()])

  const partition = (column: ReadonlyArray<Fold.Task>) => {
    if (column.length <= widestFan) return column.map((task) => [task])
    const fans = groupBy(column, likenessOf).flatMap((fan) =>
      fan.length > widestFan ? [fan] : fan.map((one) => [one])
    )
    if (fans.length <= tallestColumn) return fans
    const bindings = groupBy(column, bindingOf)
    return bindings.length <= tallestColumn ? bindings : [column]
  }

  for (const [column, members] of columnsOf(links).entries()) {
    for (const tasks of partition(members)) {
      const [first] = tasks
      if (!first) continue
      const node: Node = { id: first.id, first, tasks, column }
      const sources = new Map<Node | undefined, Link["kind"]>()
      for (const task of tasks)
        for (const { from, kind } of links.get(task) ?? []) sources.set(nodeOf.get(from.id), kind)
      for (const [from, kind] of sources) if (from) edges.push({ from, to: node, kind })
      for (const { id } of tasks) nodeOf.set(id, node)
      nodes.push(node)
    }
  }
  return { nodes, edges, nodeOf }
}
