import { formatCount, Limits, quote } from "../domain/Limits.ts"
import type { Rules } from "../domain/Policy.ts"
import { continuesOf, type NewTask, type Plan } from "../domain/Task.ts"
import { findCycles } from "./Cycles.ts"
import * as Tasks from "./Tasks.ts"

/** New tasks, and the task that spawns them if they are not a run's first. */
export interface Addition {
  readonly tasks: ReadonlyArray<NewTask>
  readonly parent?: Tasks.Task | undefined
  /** The ids of tasks that were already rejected for their shape. Naming one is no further fault. */
  readonly malformed?: ReadonlySet<string> | undefined
}

const limitFaults = (state: Tasks.State, { dynamic }: Rules, { parent, tasks }: Addition) => {
  if (parent && !dynamic) return ["This run cannot spawn tasks. Add `dynamic: {}` to its definition."]
  const depth = parent && tasks.some((task) => !task.continuation) ? parent.depth + 1 : 0
  const checks = [
    ["The run would have", state.byId.size + tasks.length, "tasks", "maxTasks", dynamic?.maxTasks ?? Limits.tasks],
    ["One task would spawn", parent ? tasks.length : 0, "tasks", "maxSpawnPerTask", dynamic?.maxSpawnPerTask ?? 0],
    ["The spawns would be", depth, "deep", "maxSpawnDepth", dynamic?.maxSpawnDepth ?? 0]
  ] as const
  return checks
    .filter(([, size, , , limit]) => size > limit)
    .map(
      ([lead, size, unit, name, limit]) => `${lead} ${formatCount(size)} ${unit}, and ${name} is ${formatCount(limit)}.`
    )
}

const endsAwaited = (state: Tasks.State, plan: Plan) => {
  const predecessor = Tasks.predecessorOf(state, plan)
  return [...(plan.dependsOn ?? []), ...(plan.after ?? []), ...(predecessor === undefined ? [] : [predecessor])]
}

const referenceFaults = (state: Tasks.State, added: ReadonlyMap<string, NewTask>, { malformed, tasks }: Addition) =>
  tasks.flatMap(({ id, plan }) => {
    const planOf = (other: string) => (added.get(other) ?? state.byId.get(other))?.plan
    const faults = [...endsAwaited(state, plan), ...(plan.afterTree ?? [])]
      .filter((other) => !planOf(other) && !malformed?.has(other))
      .map((other) => `Task ${quote(id)} waits for ${quote(other)}, and no task has that id.`)
    const predecessor = Tasks.predecessorOf(state, plan)
    if (predecessor !== undefined && "reducer" in (planOf(predecessor) ?? {})) {
      faults.push(`Task ${quote(id)} continues ${quote(predecessor)}, which is a reducer and has no conversation.`)
    }
    return faults
  })

/** The end of a task's whole tree, as a node beside the task's own end. */
interface Tree {
  readonly root: string
}

const showCycle = (cycle: ReadonlyArray<string | Tree>) => {
  const names = cycle.map((node) => (typeof node === "string" ? quote(node) : `the tree of ${quote(node.root)}`))
  const shown =
    names.length > 24 ? [...names.slice(0, 20), `(${formatCount(names.length - 22)} more)`, ...names.slice(-2)] : names
  return `These tasks wait for each other in a cycle: ${shown.join(" -> ")}.`
}

const cycleFaults = (state: Tasks.State, added: ReadonlyMap<string, NewTask>, { parent, tasks }: Addition) => {
  // A stored task can wait for a new one only through a tree, so without such waits the stored graph needs no visit.
  const throughTrees = state.waiters.tree.size > 0 || tasks.some(({ plan }) => plan.afterTree?.length)
  const trees = new Map<string, Tree>()
  const treeOf = (root: string) => {
    const tree = trees.get(root) ?? { root }
    trees.set(root, tree)
    return tree
  }
  const edgesOf = (node: string | Tree): ReadonlyArray<string | Tree> => {
    if (typeof node !== "string") {
      const stored = state.byId.get(node.root)?.children?.filter((child) => child.open > 0) ?? []
      return [node.root, ...[...stored, ...(node.root === parent?.id ? tasks : [])].map(({ id }) => treeOf(id))]
    }
    const stored = throughTrees ? state.byId.get(node) : undefined
    const plan = added.get(node)?.plan ?? (stored?.phase.status === "pending" ? stored.plan : undefined)
    return plan ? [...endsAwaited(state, plan), ...(plan.afterTree ?? []).map(treeOf)] : []
  }
  return findCycles<string | Tree>(added.keys(), edgesOf).map(showCycle)
}

/** Every reason why these tasks can't join the run. */
export const faults = (state: Tasks.State, rules: Rules, addition: Addition): ReadonlyArray<string> => {
  if (addition.tasks.length === 0) return []
  const added = new Map<string, NewTask>()
  const repeated = new Set<string>()
  const isEarlier = (id: string) => added.has(id) || state.byId.has(id)
  let isInOrder = state.waiters.tree.size === 0
  for (const task of addition.tasks) {
    const { plan } = task
    isInOrder &&=
      !plan.afterTree && !continuesOf(plan) && (plan.dependsOn ?? []).concat(plan.after ?? []).every(isEarlier)
    if (isEarlier(task.id)) repeated.add(task.id)
    else added.set(task.id, task)
  }
  return [
    ...limitFaults(state, rules, addition),
    ...[...repeated].map((id) => `More than one task has the id ${quote(id)}.`),
    // Tasks that wait only for earlier ones can have neither kind of fault.
    ...(isInOrder ? [] : [...referenceFaults(state, added, addition), ...cycleFaults(state, added, addition)])
  ]
}
