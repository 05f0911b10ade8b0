import type { Fold } from "@effect-swarm/core"

type Tasks = ReadonlyMap<string, Fold.Task>

/** The tasks that no other takes up, by waiting for it or its tree or by being spawned from it. Their outputs are the answer. */
export const lastTasksOf = (tasks: Tasks): Array<Fold.Task> => {
  const [taken, trees] = [new Set<string | undefined>(), new Set<string | undefined>()]
  for (const { parentId, plan } of tasks.values()) {
    for (const id of [...(plan.dependsOn ?? []), ...(plan.after ?? []), parentId]) taken.add(id)
    for (const id of plan.afterTree ?? []) trees.add(id)
  }
  for (const { id, parentId } of tasks.values()) if (trees.has(parentId)) trees.add(id)
  return [...tasks.values()].filter(({ id }) => !taken.has(id) && !trees.has(id))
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
