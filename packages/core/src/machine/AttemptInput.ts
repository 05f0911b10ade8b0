import { type Attempt, type Entry, type Settled, threadOf } from "../domain/Attempt.ts"
import type { Policy } from "../domain/Policy.ts"
import type { RunRef } from "../domain/Run.ts"
import { wholeOf } from "./Conversations.ts"
import * as Narrow from "./Narrow.ts"
import { lengthAt, type State } from "./State.ts"
import * as Tasks from "./Tasks.ts"

const tasksNamed = ({ tasks }: State, ids?: ReadonlyArray<string>) => Tasks.findAll(tasks, ids)

const treesOf = (state: State, roots: ReadonlyArray<string>) => {
  const members = new Set(tasksNamed(state, roots))
  for (const task of members) for (const child of tasksNamed(state, task.children)) members.add(child)
  return [...members].toSorted((a, b) => a.sequence - b.sequence)
}

const predecessorOf = (state: State, task: Tasks.Task) => {
  const id = Tasks.predecessorOf(state.tasks, task.plan)
  return id === undefined ? undefined : Tasks.find(state.tasks, id)
}

/** The conversation that a task starts from, and its own entries too if `own`. */
export const historyOf = (state: State, task: Tasks.Task, own: boolean): ReadonlyArray<Entry> => {
  const stretches: Array<ReadonlyArray<Entry>> = []
  for (let link: Tasks.Task | undefined = task; link; link = predecessorOf(state, link)) {
    const conversation = state.conversations.byTask.get(link.id)
    if (!conversation) continue
    if (own || link !== task)
      stretches.push(wholeOf(state.conversations, link.id).entries.filter((entry) => threadOf(entry) === undefined))
    if (conversation.inherited) stretches.push([conversation.inherited])
  }
  return stretches.toReversed().flat()
}

const dueOf = ({ deadlineAfter, deadlineAt }: Policy, origin: number) =>
  Narrow.least(deadlineAt, deadlineAfter === undefined ? undefined : origin + deadlineAfter)

const ownPolicyOf = ({ control }: State, task: Tasks.Task) => control.bindings.get(task.lane.binding)?.policy ?? {}

/** The earlier of the run's deadline and the task's binding's. */
export const deadlineOf = (state: State, task: Tasks.Task): number | undefined => {
  const { createdAt, rules, startAt } = state.control
  return Narrow.least(
    dueOf(rules.policy, Math.max(createdAt, startAt)),
    dueOf(ownPolicyOf(state, task), task.firstStartedAt ?? 0)
  )
}

/** The narrowest of the run's policy and the task's binding's. */
export const policyOf = (state: State, task: Tasks.Task): Pick<Attempt, "policy" | "deadline"> => ({
  policy: Narrow.policy(state.control.rules.policy, ownPolicyOf(state, task)),
  deadline: deadlineOf(state, task)
})

/** Whether the task may run again from its start with nobody asked. */
export const isSafe = ({ control }: State, { lane, plan }: Tasks.Task): boolean =>
  (plan.replay ?? control.bindings.get(lane.binding)?.replay) === "safe"

const settledOf = (task: Tasks.Task): readonly [string, Settled] => {
  const error = Tasks.errorOf(task)
  return [task.id, { status: task.phase.status, ...(error && { error }) }]
}

const resultsOf = (tasks: ReadonlyArray<Tasks.Task>) => {
  const results: Array<Attempt["results"][number]> = []
  for (const { id, lane, phase } of tasks.length > 1 ? new Set(tasks) : tasks) {
    if (phase.status === "completed")
      results.push({ id, binding: lane.binding, output: phase.output, forced: phase.forced || undefined })
  }
  return results
}

const isSet = (limit: object = {}) => Object.values(limit).some((amount) => amount !== undefined)

const isBudgeted = ({ control: { bindings, rules } }: State, { lane, plan }: Tasks.Task) =>
  isSet(rules.budget) ||
  isSet(bindings.get(lane.binding)?.budget) ||
  isSet(plan.cohort?.budget) ||
  rules.admission.some(({ limit }) => isSet(limit))

/** What the attempt that began at sequence `start` needs to know. */
export const attemptOf = (state: State, run: RunRef, task: Tasks.Task, start: number): Attempt => {
  const { control, conversations } = state
  const { plan } = task
  const { deadline, policy } = policyOf(state, task)
  const binding = control.bindings.get(task.lane.binding)
  const conversation = conversations.byTask.get(task.id)
  const { entries, receipts } = wholeOf(conversations, task.id)
  const awaited = [...tasksNamed(state, plan.after), ...(plan.afterTree ? treesOf(state, plan.afterTree) : [])]
  const results = resultsOf(tasksNamed(state, plan.dependsOn).concat(awaited))
  return {
    run,
    taskId: task.id,
    attempt: task.attempt,
    start,
    plan,
    content: task.content,
    context: control.context,
    results,
    resultsLength: lengthAt(
      state,
      results.map(({ output }) => output)
    ),
    settled: awaited.map(settledOf),
    failures: task.failures,
    elapsed: task.elapsed,
    policy,
    deadline: plan.pastDeadline && "reducer" in plan ? undefined : deadline,
    onBudget: binding?.onBudget ?? control.rules.onBudget,
    isSafe: isSafe(state, task),
    forcesAnswers: control.forcesAnswers,
    maxNestedCalls: isBudgeted(state, task) ? undefined : control.rules.maxNestedCalls,
    inherited: "agent" in plan ? historyOf(state, task, false) : [],
    entries,
    countFrom: conversation?.countFrom ?? 0,
    pinned: [...(conversation?.pinned ?? [])],
    forgottenCalls: conversation?.forgottenCalls ?? [],
    restartedAt: conversation?.restartedAt ?? 0,
    receipts
  }
}
