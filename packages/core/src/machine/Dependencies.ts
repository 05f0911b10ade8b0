import { predecessorOf, type State, type Task } from "./TaskState.ts"

// Who waits for whom, and so which tasks are ready.

export const enqueue = (task: Task): void => {
  if (task.unmet > 0 || task.queued || task.phase.status !== "pending") return
  task.queued = true
  task.lane.ready.push(task)
}

export const satisfy = (task: Task): void => {
  task.unmet--
  enqueue(task)
}

const doom = (state: State, task: Task, dependency: string) => {
  if (task.phase.status === "pending" && !state.doomed.has(task)) state.doomed.set(task, dependency)
}

const takeWaiters = (waiters: Map<string, Array<Task>>, id: string) => {
  const tasks = waiters.get(id)
  if (tasks) waiters.delete(id)
  return tasks ?? []
}

const waitFor = (waiters: Map<string, Array<Task>>, id: string, task: Task) => {
  task.unmet++
  if (!waiters.get(id)?.push(task)) waiters.set(id, [task])
}

/** The task that may still add to this one's conversation: itself, or if it ended before it began, one that it continues. */
export const openLink = (state: State, id: string | undefined): string | undefined => {
  for (let task; id !== undefined; id = task.leftOpen) {
    task = state.byId.get(id)
    if (!task || state.unfinished.has(task)) break
  }
  return id
}

const awaitPredecessor = (state: State, task: Task) => {
  const open = openLink(state, predecessorOf(state, task.plan))
  if (open !== undefined) waitFor(state.waiters.end, open, task)
}

/** A dependency may come later in the same commit, so an unknown id is one to wait for. */
export const link = (state: State, task: Task): void => {
  const { byId, unfinished, waiters } = state
  const hasEnded = (id: string) => {
    const other = byId.get(id)
    return other !== undefined && !unfinished.has(other)
  }
  for (const id of task.plan.dependsOn ?? []) {
    if (byId.get(id)?.phase.status === "completed") continue
    waitFor(waiters.success, id, task)
    if (hasEnded(id)) doom(state, task, id)
  }
  for (const id of task.plan.after ?? []) if (!hasEnded(id)) waitFor(waiters.end, id, task)
  for (const id of task.plan.afterTree ?? []) if (byId.get(id)?.open !== 0) waitFor(waiters.tree, id, task)
  awaitPredecessor(state, task)
  if (task.lacksConversation && predecessorOf(state, task.plan) === undefined) {
    task.unmet++
    state.awaitingConversation.add(task)
  }
}

/** In a fork, a task may be held while what it depends on runs again, and fails. */
export const doomIfFailed = (state: State, task: Task): void => {
  for (const id of task.unmet > 0 ? (task.plan.dependsOn ?? []) : []) {
    const other = state.byId.get(id)
    if (other && !state.unfinished.has(other) && other.phase.status !== "completed") doom(state, task, id)
  }
}

/** Tells those who wait for a task, or for a tree that it closes, that it has ended. */
export const release = (state: State, task: Task): void => {
  const completed = task.phase.status === "completed"
  for (const waiter of takeWaiters(state.waiters.success, task.id)) {
    if (completed) satisfy(waiter)
    else doom(state, waiter, task.id)
  }
  task.leftOpen = openLink(state, predecessorOf(state, task.plan))
  for (const waiter of takeWaiters(state.waiters.end, task.id)) {
    if (task.leftOpen !== undefined && state.unfinished.has(waiter)) awaitPredecessor(state, waiter)
    satisfy(waiter)
  }
  for (let node: Task | undefined = task; node && --node.open === 0; node = node.parent) {
    takeWaiters(state.waiters.tree, node.id).forEach(satisfy)
  }
}

/** Works out afresh who waits for whom, and what is ready. */
export const relink = (state: State): void => {
  const tasks = [...state.byId.values()]
  for (const each of [...Object.values(state.waiters), state.doomed, state.awaitingConversation]) each.clear()
  for (const { ready } of state.lanes.values()) while (ready.pop()) continue
  for (const task of tasks.toReversed()) {
    task.children = task.children?.filter(({ id }) => state.byId.has(id))
    task.open = Number(state.unfinished.has(task)) + (task.children?.filter(({ open }) => open > 0).length ?? 0)
  }
  for (const task of state.unfinished) {
    Object.assign(task, { unmet: 0, queued: false })
    if (task.phase.status === "pending") link(state, task)
    enqueue(task)
  }
  state.partial = tasks.some(
    (task) => !state.unfinished.has(task) && task.phase.status !== "completed" && !task.plan.optional
  )
}
