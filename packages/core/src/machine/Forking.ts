import type { Draft } from "../domain/Event.ts"
import { text } from "../domain/Message.ts"
import type { Rules } from "../domain/Policy.ts"
import { cutOff, type TaskError } from "../domain/TaskErrors.ts"
import { isSafe } from "./AttemptInput.ts"
import * as Control from "./Control.ts"
import { hasFinalAnswer, isUncertain, openReceiptsOf } from "./Conversations.ts"
import { hold, holdIfUncertain } from "./Moves.ts"
import * as Repeats from "./Repeats.ts"
import { requeue, type State } from "./State.ts"
import { all, findAll, parentOf, predecessorOf, type Task } from "./Tasks.ts"

/** What a fork changes about a task, as stored text. */
export interface Edit {
  readonly content?: string | undefined
  readonly output?: string | undefined
}

export interface Plan {
  readonly from: string
  readonly seed: string
  readonly edits: ReadonlyMap<Task, Edit>
  /** Whether every task that did not complete runs again. */
  readonly rerun: boolean
  /** The tasks that may run again, with what they spawned, whatever that repeats. */
  readonly allowed: ReadonlySet<string>
  /** The rules that the original came under after the fork's point, if they changed. */
  readonly rules: Rules | undefined
}

/** For each task, those that were given its result, its ending or its conversation. */
const dependantsIn = ({ tasks }: State) => {
  const [direct, ofTree] = [new Map<string, Array<Task>>(), new Map<string, Array<Task>>()]
  const add = (index: typeof direct, id: string | undefined, task: Task) =>
    id === undefined || index.get(id)?.push(task) || index.set(id, [task])
  for (const task of all(tasks)) {
    const { after = [], afterTree = [], dependsOn = [] } = task.plan
    for (const id of [...dependsOn, ...after, predecessorOf(tasks, task.plan)]) add(direct, id, task)
    for (const id of afterTree) add(ofTree, id, task)
  }
  return (task: Task) => {
    const found = [...(direct.get(task.id) ?? [])]
    // Each tree is given once, so a deep chain costs no more than its length.
    for (let node: Task | undefined = task; node && ofTree.size > 0; node = parentOf(tasks, node)) {
      for (const dependant of ofTree.get(node.id) ?? []) found.push(dependant)
      ofTree.delete(node.id)
    }
    return found
  }
}

/** The tasks that run again, those of them whose conversations are out of date, and the spawns that go with them. */
const reach = (state: State, { edits, rerun }: Plan) => {
  const dependantsOf = dependantsIn(state)
  const isLeft = (task: Task) => (rerun ? task.phase.status !== "completed" : task.phase.status === "cancelled")
  const redone = new Set([...edits.keys(), ...all(state.tasks).filter(isLeft)])
  const outdated = new Set([...edits].filter(([, { output }]) => output === undefined).map(([task]) => task))
  const dropped = new Set<Task>()
  const reaches = (task: Task, kind: Set<Task>) => [redone.add(task), kind.add(task)]
  for (const task of redone) {
    const spawnsAnew = edits.get(task)?.output === undefined
    for (const child of findAll(state.tasks, task.children))
      if (spawnsAnew && child.followsParent) reaches(child, dropped)
    for (const dependant of dependantsOf(task)) reaches(dependant, outdated)
  }
  return { reopened: [...redone].filter((task) => !dropped.has(task)), outdated, dropped }
}

/** The edited tasks that another edit removes, as their parents will spawn anew. */
export const lostEdits = (state: State, plan: Plan): Array<Task> => {
  const { dropped } = reach(state, plan)
  return [...plan.edits.keys()].filter((task) => dropped.has(task))
}

/** The reopened tasks that must wait for a person, as they or the spawns that go with them would repeat an effect. */
const holdsOf = (state: State, plan: Plan, { dropped, outdated, reopened }: ReturnType<typeof reach>) => {
  const { allowed, edits, rerun } = plan
  const holds = new Map<Task, TaskError>()
  for (const task of reopened) {
    if (allowed.has(task.id)) continue
    const family = new Set([task])
    for (const { children } of family) {
      for (const child of findAll(state.tasks, children))
        if (dropped.has(child) && !allowed.has(child.id)) family.add(child)
    }
    // Whoever edits a task asks for that one to run again.
    if (edits.has(task)) family.delete(task)
    const effects = [...family].flatMap((member) => {
      const fate = member !== task ? "dropped" : outdated.has(task) ? "afresh" : "goesOn"
      const effect = Repeats.effectOf(state, member, fate, rerun)
      return effect === undefined ? [] : [[member, effect] as const]
    })
    if (effects.length > 0) holds.set(task, Repeats.holdFor(task, effects))
  }
  return holds
}

/** An agent that failed on its final answer would only give the stored one again, so it is asked for another. */
const askAgain = (state: State, { id: taskId, phase }: Task): Array<Draft> => {
  if (phase.status !== "failed" || !hasFinalAnswer(state.conversations, taskId)) return []
  const prompt = text(`Your answer could not be used: ${phase.error.message}\nAnswer again, in full.`)
  return [{ event: { type: "agent.prompted", taskId, reason: "verify", rerun: true }, body: JSON.stringify([prompt]) }]
}

/** What follows for a task that was reopened. */
const restart = (state: State, task: Task, plan: Plan, isOutdated: boolean, held?: TaskError): Array<Draft> => {
  const { id: taskId, phase } = task
  const { content, output } = plan.edits.get(task) ?? {}
  const edited: Array<Draft> = content === undefined ? [] : [{ event: { type: "task.edited", taskId }, body: content }]
  if (output !== undefined) return [...edited, { event: { type: "task.completed", taskId }, body: output }]
  const reset: Array<Draft> =
    task.firstStart > 0 || state.conversations.byTask.has(taskId) ? [{ event: { type: "agent.reset", taskId } }] : []
  const wasCutOff = phase.status === "cancelled" && phase.wasCutOff && !isSafe(state, task)
  const error = held ?? (wasCutOff && !isOutdated && !plan.rerun && !plan.allowed.has(taskId) ? cutOff : undefined)
  // A task that someone ruled on has been checked, whatever its calls say.
  const uncertain = phase.status === "completed" ? undefined : holdIfUncertain(state, taskId)
  // A fresh start forgets the calls, so no answer could name them.
  const reason = uncertain && isOutdated ? (held ?? Repeats.holdInDoubt(state, task)) : error
  const holding = (isOutdated || held ? undefined : uncertain) ?? (reason && hold(taskId, reason))
  return [...edited, ...(isOutdated ? reset : askAgain(state, task)), ...(holding ? [holding] : [])]
}

/** The events that turn a copy of a journal into a run of its own. Its first driver applies the crash rules. */
export const decide = (state: State, plan: Plan): ReadonlyArray<Draft> => {
  const reached = reach(state, plan)
  const { dropped, outdated, reopened } = reached
  const holds = holdsOf(state, plan, reached)
  const touched = new Set([...reopened, ...dropped])
  const isInDoubt = ({ id }: Task) => openReceiptsOf(state.conversations, id).some(isUncertain)
  const goOn = (task: Task): Array<Draft> => {
    const child = plan.allowed.has(task.id) ? undefined : Repeats.childOf(state, task)
    if (child !== undefined) return [hold(task.id, Repeats.holdFor(task, [[task, child]]))]
    const isAtRest = task.phase.status === "suspended" || state.waits.parked.has(task.id)
    return isAtRest && !isInDoubt(task) ? [requeue(task.id, "answered")] : []
  }
  const ids = (tasks: Iterable<Task>) => Array.from(tasks, ({ id }) => id)
  return [
    { event: { type: "run.forked", from: plan.from, reopened: ids(reopened), dropped: ids(dropped), seed: plan.seed } },
    ...Control.upgrade(state.control),
    ...(plan.rules ? [{ event: { type: "run.tightened", rules: plan.rules } } as const] : []),
    ...reopened.flatMap((task) => restart(state, task, plan, outdated.has(task), holds.get(task))),
    ...[...state.tasks.unfinished.values()].filter((task) => !touched.has(task)).flatMap(goOn)
  ]
}
