import * as Lanes from "./Lanes.ts"
import { all, find, findAll, hasEnded, parentOf, predecessorOf, type State, type Task, touch } from "./TaskState.ts"

// Who waits for whom, and so which tasks are ready.

export const satisfy = (state: State, task: Task): void => {
  if (hasEnded(task)) return
  task.unmet--
  Lanes.enqueue(state, task)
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
    task = find(state, id)
    if (!task || !hasEnded(task)) break
  }
  return id
}

const awaitPredecessor = (state: State, task: Task) => {
  const open = openLink(state, predecessorOf(state, task.plan))
  if (open !== undefined) waitFor(state.waiters.end, open, task)
}

/** A dependency may come later in the same commit, so an unknown id is one to wait for. */
export const link = (state: State, task: Task): void => {
  const { ended, waiters } = state
  const endedTask = (id: string) => (state.unfinished.has(id) ? undefined : ended.get(id))
  for (const id of task.plan.dependsOn ?? []) {
    const other = endedTask(id)
    if (other?.phase.status === "completed") continue
    waitFor(waiters.success, id, task)
    if (other) doom(state, task, id)
  }
  for (const id of task.plan.after ?? []) if (!endedTask(id)) waitFor(waiters.end, id, task)
  for (const id of task.plan.afterTree ?? []) if (endedTask(id)?.open !== 0) waitFor(waiters.tree, id, task)
  awaitPredecessor(state, task)
  if (task.lacksConversation && predecessorOf(state, task.plan) === undefined) {
    task.unmet++
    state.awaitingConversation.add(task)
  }
}

/** In a fork, a task may be held while what it depends on runs again, and fails. */
export const doomIfFailed = (state: State, task: Task): void => {
  for (const other of findAll(state, task.unmet > 0 ? task.plan.dependsOn : undefined))
    if (hasEnded(other) && other.phase.status !== "completed") doom(state, task, other.id)
}

/** Tells those who wait for a task, or for a tree that it closes, that it has ended. */
export const release = (state: State, task: Task): void => {
  const completed = task.phase.status === "completed"
  for (const waiter of takeWaiters(state.waiters.success, task.id)) {
    if (completed) satisfy(state, waiter)
    else doom(state, waiter, task.id)
  }
  task.leftOpen = openLink(state, predecessorOf(state, task.plan))
  for (const waiter of takeWaiters(state.waiters.end, task.id)) {
    if (task.leftOpen !== undefined && !hasEnded(waiter)) awaitPredecessor(state, waiter)
    satisfy(state, waiter)
  }
  for (let node: Task | undefined = task; node; node = parentOf(state, node)) {
    node.open--
    touch(state, node)
    if (node.open > 0) break
    for (const waiter of takeWaiters(state.waiters.tree, node.id)) satisfy(state, waiter)
  }
}

/** Looks at the tasks that `release` will. */
export const prepareRelease = (state: State, task: Task): void => {
  for (const { plan } of [task, ...(state.waiters.end.get(task.id) ?? [])]) openLink(state, predecessorOf(state, plan))
  for (let node: Task | undefined = task; node?.open === 1;) node = parentOf(state, node)
}

/** Works out afresh who waits for whom, and what is ready. */
export const relink = (state: State): void => {
  const tasks = all(state)
  for (const each of [...Object.values(state.waiters), state.doomed, state.awaitingConversation, state.undelayed])
    each.clear()
  Lanes.clear(state)
  for (const task of tasks.toReversed()) {
    const children = findAll(state, task.children)
    task.children &&= children.map(({ id }) => id)
    task.open = Number(!hasEnded(task)) + children.filter(({ open }) => open > 0).length
    touch(state, task)
  }
  for (const task of state.unfinished.values()) {
    Object.assign(task, { unmet: 0, queued: false })
    if (task.phase.status === "pending") link(state, task)
    Lanes.enqueue(state, task)
  }
  state.partial = tasks.some((task) => hasEnded(task) && task.phase.status !== "completed" && !task.plan.optional)
}
