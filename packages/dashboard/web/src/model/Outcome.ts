import type { Fold } from "@effect-swarm/core"

type Tasks = ReadonlyMap<string, Fold.Task>

/** The tasks that no other waits for, by name or as part of a tree. The outputs of the `last` are the answer. */
export const untakenOf = (tasks: Tasks) => {
  const [taken, trees] = [new Set<string | undefined>(), new Set<string | undefined>()]
  for (const { plan } of tasks.values()) {
    for (const id of [...(plan.dependsOn ?? []), ...(plan.after ?? [])]) taken.add(id)
    for (const id of plan.afterTree ?? []) trees.add(id)
  }
  for (const { id, parentId } of tasks.values()) if (trees.has(parentId)) trees.add(id)
  const parents = new Set(Array.from(tasks.values(), ({ parentId }) => parentId))
  const untaken = [...tasks.values()].filter(({ id }) => !taken.has(id) && !trees.has(id))
  const { last = [], spawners = [] } = Object.groupBy(untaken, ({ id }) => (parents.has(id) ? "spawners" : "last"))
  return { last, spawners }
}

/** The tasks that failed by themselves, those that made the run partial first. */
export const failuresOf = (tasks: Tasks): Array<Fold.Task> =>
  [...tasks.values()]
    .filter(({ status }) => status === "failed")
    .toSorted((a, b) => Number(a.plan.optional ?? false) - Number(b.plan.optional ?? false))

/** Follows hard dependencies, either way. */
export const dependenciesIn = (tasks: Tasks) => {
  const dependants = new Map<string, Array<string>>()
  for (const { id, plan } of tasks.values())
    for (const from of plan.dependsOn ?? []) if (!dependants.get(from)?.push(id)) dependants.set(from, [id])

  const reach = (first: string, next: (id: string) => Iterable<string>, test: (task: Fold.Task) => boolean) => {
    const found = new Set([first])
    for (const from of found)
      for (const id of next(from)) {
        const task = tasks.get(id)
        if (task && test(task)) found.add(id)
      }
    return [...found].slice(1)
  }
  const after = (id: string) => dependants.get(id) ?? []
  const before = (id: string) => tasks.get(id)?.plan.dependsOn ?? []
  const isLost = ({ status }: Fold.Task) => status === "blocked" || status === "failed" || status === "cancelled"

  return {
    dependantsOf: after,
    /** All that can only run if this completes, and has not. */
    needing: (id: string) => reach(id, after, ({ status }) => status === "pending" || status === "blocked"),
    /** The tasks whose failure this one is blocked by, however indirectly. */
    blockersOf: (id: string) => reach(id, before, isLost).filter((each) => tasks.get(each)?.status !== "blocked")
  }
}
