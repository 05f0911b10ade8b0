import type { AttemptCommand, CallAddress, Intent, Move } from "../domain/Command.ts"
import { type Draft, type EventOf, hasBody } from "../domain/Event.ts"
import { advise } from "../domain/Remedy.ts"
import type { NewTask } from "../domain/Task.ts"
import { cutOff, held, type TaskError } from "../domain/TaskErrors.ts"
import { quote } from "../text/Format.ts"
import { withCleanUpFault } from "../values/Thrown.ts"
import * as Admission from "./Admission.ts"
import { isSafe } from "./AttemptInput.ts"
import * as Board from "./Board.ts"
import * as BoardRules from "./BoardRules.ts"
import * as Conversations from "./Conversations.ts"
import * as Facets from "./Facets.ts"
import * as Graph from "./Graph.ts"
import * as Permission from "./Permission.ts"
import { accept, type Decided, type Decision, type Moment, refuse, replyWith, type State } from "./State.ts"
import type { Task } from "./Tasks.ts"

type MoveOf<Tag> = Extract<Move, { readonly _tag: Tag }>

const maxCrashes = 5
const crashLoop = held("CrashLoop", `It was cut off ${maxCrashes} times in a row.`)

export const hold = (taskId: string, error: TaskError): Draft => ({
  event: { type: "task.interrupted", taskId, error }
})

export const requeue = (taskId: string, reason: EventOf<"task.requeued">["reason"]): Draft => ({
  event: { type: "task.requeued", taskId, reason }
})

/** Holds the task for a person if its attempt leaves a call in doubt, however the attempt ended. */
export const holdIfUncertain = (state: State, taskId: string, cause?: TaskError): Draft | undefined => {
  const calls = Conversations.openReceiptsOf(state.conversations, taskId).filter(Conversations.isUncertain)
  if (calls.length === 0) return undefined
  const names = calls.map(({ tool, toolCallId }) => `${quote(tool)} (${toolCallId})`).join(", ")
  const remedy = "Check each, then name it in retryToolCallIds or give its result in toolResults."
  const said = advise(`Nobody knows whether these tool calls took effect: ${names}.`, "check-calls", remedy)
  return hold(taskId, { _tag: "UncertainToolCall", ...said, ...(cause && { cause }) })
}

/** The crash rules: what becomes of a running task whose attempt is gone. */
export const recover = (state: State, task: Task): Draft => {
  const taskId = task.id
  if (state.control.cancelling) return { event: { type: "task.cancelled", taskId } }
  const uncertain = holdIfUncertain(state, taskId)
  if (uncertain) return uncertain
  if (!isSafe(state, task) && !Conversations.hasFinalAnswer(state.conversations, taskId)) return hold(taskId, cutOff)
  return task.crashes + 1 >= maxCrashes ? hold(taskId, crashLoop) : requeue(taskId, "replay")
}

const spawned = ({ id: parentId }: Task, tasks: ReadonlyArray<NewTask>): Array<Draft> =>
  tasks.map(({ body, continuation, id, plan }) => ({
    event: { type: "task.spawned", taskId: id, parentId, continuation, task: plan, hasBody: hasBody(body) },
    body
  }))

/** An agent reads its messages before its next step, and before it may end. */
const deliver = (state: State, taskId: string): Decided | undefined => {
  const { pinned = [], unread: sequences } = state.conversations.byTask.get(taskId) ?? {}
  if (!sequences?.length) return undefined
  return {
    drafts: sequences.map((message) => ({ event: { type: "message.delivered", taskId, message } })),
    reply: { _tag: "Messages", sequences: [...sequences], pinned: pinned.filter((one) => sequences.includes(one)) }
  }
}

const pause = replyWith({ _tag: "Pause" })

const admit = (state: State, task: Task, intent: Intent, moment: Moment): Decision => {
  const { event } = intent
  if (state.control.cancelling) return replyWith({ _tag: "Stale" })
  const late = Permission.overdue(state, task, moment.now)
  if (late) return replyWith(late)
  // A nested agent runs inside user code, which has no step boundary to stop at.
  if (event.thread !== undefined) {
    const isModel = event.type === "model.called"
    const refusal = Permission.forbid(state, task, isModel ? "models" : "tools", isModel ? event.model : event.tool)
    return refusal ? replyWith(refusal) : Admission.admit(state, intent)
  }
  if (!moment.dispatch || Permission.isOutdated(state, task)) return pause
  return (event.type === "model.called" && deliver(state, task.id)) || Admission.admit(state, intent)
}

/** Why a built-in tool's call may not go ahead. */
const barred = (state: State, task: Task, call: CallAddress, now: number): Decided | undefined => {
  if (call.thread === undefined && Permission.isOutdated(state, task)) return pause
  if (state.control.cancelling) return replyWith({ _tag: "Stale" })
  const refusal =
    Permission.overdue(state, task, now) ??
    (call.thread !== undefined && Permission.forbid(state, task, "tools", call.tool))
  return refusal ? replyWith(refusal) : undefined
}

const useBoard = (state: State, task: Task, { call, verb }: MoveOf<"Board">, now: number): Decided =>
  barred(state, task, call, now) ??
  (verb ? BoardRules.withReceipt(task, call, BoardRules.perform(state, task, verb, now)) : accept([]))

const useFacet = (state: State, task: Task, { call, command, facet }: MoveOf<"Facet">, now: number): Decided => {
  const bar = call ? barred(state, task, call, now) : state.control.cancelling && replyWith({ _tag: "Stale" })
  if (bar) return bar
  const outcome = Facets.decide(state, facet, command, task.id, now)
  if (typeof outcome === "string") return call ? BoardRules.withReceipt(task, call, outcome) : refuse(outcome)
  const { drafts } = outcome
  if (call) return BoardRules.withReceipt(task, call, { drafts, said: Facets.textOf(outcome.reply) })
  const reply = Facets.replyTo(task.id, outcome)
  const uncertain = reply._tag === "Ended" && holdIfUncertain(state, task.id)
  return { drafts: uncertain ? [uncertain] : drafts, reply }
}

const complete = (state: State, task: Task, { output, spawns: tasks, writes = [] }: MoveOf<"Complete">): Decided => {
  const faults = [
    ...Graph.faults(state.tasks, state.control.rules, { tasks, parent: task }),
    ...writes.flatMap((write) => (write._tag === "Post" && BoardRules.refFault(state, write.note)) || [])
  ]
  if (faults.length > 0) return replyWith({ _tag: "BadSpawns", faults })
  const forced = (task.calledModel && Conversations.wasForced(state.conversations, task.id)) || undefined
  return accept([
    ...BoardRules.written(state, task, writes),
    ...spawned(task, tasks),
    { event: { type: "task.completed", taskId: task.id, forced }, body: output }
  ])
}

const fail = (state: State, task: Task, error: TaskError, tasks: ReadonlyArray<NewTask>): Decided => {
  const faults = [
    ...Graph.faults(state.tasks, state.control.rules, { tasks, parent: task }),
    ...tasks
      .filter(({ plan }) => plan.dependsOn?.includes(task.id))
      .map(({ id }) => `Task ${quote(id)} has the failed task in dependsOn, so it could never start. Use after.`)
  ]
  const failed = (reason: TaskError): Draft => ({ event: { type: "task.failed", taskId: task.id, error: reason } })
  if (faults.length > 0) return accept([failed(withCleanUpFault(error, faults.slice(0, 10).join(" ")))])
  return accept([...spawned(task, tasks), failed(error)])
}

type Ending = MoveOf<"Complete" | "Fail" | "Retry" | "Yield" | "Suspend" | "Hold">

const end = (state: State, task: Task, move: Ending, now: number): Decided => {
  const taskId = task.id
  const uncertain = holdIfUncertain(state, taskId, "error" in move ? move.error : undefined)
  if (uncertain) return accept([uncertain])
  switch (move._tag) {
    case "Complete":
      return (!state.control.cancelling && deliver(state, taskId)) || complete(state, task, move)
    case "Fail":
      return fail(state, task, move.error, move.cleanUp)
    case "Retry": {
      const retrying: Draft = { event: { type: "task.retrying", taskId, error: move.error, at: now + move.delay } }
      return accept(move.fresh ? [retrying, { event: { type: "agent.reset", taskId } }] : [retrying])
    }
    case "Hold":
      return accept([hold(taskId, move.error)])
    case "Yield":
      return accept([requeue(taskId, Permission.isOutdated(state, task) ? "tightened" : "drained")])
    case "Suspend": {
      // An answer, or a raise, may have come while the attempt was still busy.
      const { phase } = task
      const overtaken = move.error
        ? phase.status === "running" && state.ledger.raisedAt > phase.start
        : Conversations.openReceiptsOf(state.conversations, taskId).some(Conversations.isAnswered)
      if (overtaken) return accept([requeue(taskId, "answered")])
      return accept([{ event: { type: "task.suspended", taskId, error: move.error } }])
    }
  }
}

export const decide = (state: State, { move, start, taskId }: AttemptCommand, moment: Moment): Decision => {
  const task = state.tasks.unfinished.get(taskId)
  if (task?.phase.status !== "running" || task.phase.start !== start) return replyWith({ _tag: "Stale" })
  switch (move._tag) {
    case "Report": {
      if (move.draft.event.type !== "tool.delegated") return accept([move.draft])
      const late = Permission.overdue(state, task, moment.now)
      return late ? replyWith(late) : Permission.isOutdated(state, task) ? pause : accept([move.draft])
    }
    case "Admit":
      return admit(state, task, move.draft, moment)
    case "Board":
      return useBoard(state, task, move, moment.now)
    case "Facet":
      return useFacet(state, task, move, moment.now)
    case "ReadNotes":
      return replyWith({
        _tag: "Notes",
        ...Board.page(state.board, move.channel, move.afterSequence, move.limit, move.latest)
      })
    case "ReadClaims":
      return replyWith({ _tag: "Claims", claims: Board.claimsOf(state.board, move.channel) })
    case "Unclaimed":
      return accept([requeue(taskId, "unclaimed")])
    case "Vanish":
      return accept([recover(state, task)])
    default:
      return end(state, task, move, moment.now)
  }
}
