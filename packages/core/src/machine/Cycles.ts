/**
 * Finds cycles that share no node, among the nodes that `roots` reach. Each is listed from a node back to that node. It
 * keeps its own stack, as a chain may be 200,000 tasks long.
 */
export const findCycles = <Node>(roots: Iterable<Node>, edgesOf: (node: Node) => ReadonlyArray<Node>) => {
  const cycles: Array<Array<Node>> = []
  const done = -1
  const depths = new Map<Node, number>()
  const stack: Array<{ readonly node: Node; readonly edges: ReadonlyArray<Node>; next: number; floor: number }> = []

  // `floor` is the depth above the last reported cycle on the stack, below which no further one is reported.
  const descend = (node: Node, floor: number) => {
    depths.set(node, stack.length)
    stack.push({ node, edges: edgesOf(node), next: 0, floor })
  }

  for (const root of roots) {
    if (!depths.has(root)) descend(root, 0)
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const target = top.edges[top.next++]
      const depth = target === undefined ? undefined : depths.get(target)
      if (target === undefined) {
        depths.set(top.node, done)
        stack.pop()
      } else if (depth === undefined) descend(target, top.floor)
      else if (depth >= top.floor) {
        const frames = stack.slice(depth)
        frames.forEach((frame, offset) => (frame.floor = depth + offset + 1))
        cycles.push([...frames.map((frame) => frame.node), target])
      }
    }
  }
  return cycles
}
