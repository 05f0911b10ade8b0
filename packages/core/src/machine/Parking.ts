// When a handler is given its outcomes or told to park, and what wakes a parked task.
import type { Move, Parking } from "../domain/Command.ts"
import type { Draft } from "../domain/Event.ts"
import { linger } from "../domain/Limits.ts"
import { isOwn } from "../domain/Permit.ts"
import { deadlineFor } from "./AttemptInput.ts"
import * as Conversations from "./Conversations.ts"
import * as Outcomes from "./Outcomes.ts"
import { accept, type Decided, type Decision, type Moment, replyWith, requeue, type State } from "./State.ts"
import type { Task } from "./Tasks.ts"
import * as Waits from "./WaitState.ts"

export type Await = Extract<Move, { readonly _tag: "Await" }>

/** Whether a handler only waits, and for nothing that is about to end. Parking it then loses no time. */
export const isResting = ({ waits }: State, { idle }: Await, now: number): boolean =>
  idle?.every((id) => (waits.open.get(id)?.until ?? Infinity) > now + linger) ?? false

const hasReadyTask = ({ tasks }: State) => [...tasks.lanes.values()].some(({ ready }) => ready.length > 0)

export const answer = (state: State, task: Task, move: Await, { dispatch, now }: Moment): Decision => {
  const outcomes = Outcomes.after(state.outcomes, task.id, move.after).filter(
    ({ isDropped, owner }) => owner === move.owner && !isDropped
  )
  if (outcomes.length > 0) return replyWith({ _tag: "Outcomes", outcomes })
  if (!move.mayPark || !move.idle) return "Wait"
  const isNeeded = hasReadyTask(state) && isResting(state, move, now)
  return !dispatch || isNeeded ? replyWith({ _tag: "Pause" }) : "Wait"
}

/** A call that waits for a permit keeps its slot and its run's place only while nobody needs them. */
export const awaitOffer = (state: State, move: Extract<Move, { _tag: "AwaitOffer" }>, moment: Moment): Decision => {
  if (moment.offered?.has(move.id)) return replyWith({ _tag: "Offered" })
  return move.mayPark && (!moment.dispatch || hasReadyTask(state)) ? replyWith({ _tag: "Pause" }) : "Wait"
}

/** An offer may come twice, or late, and needs no outcome of its own. */
export const hearOffer = ({ tasks, waits }: State, ticket: string): Decided => {
  const task = tasks.tickets.get(ticket)
  return accept(task && waits.parked.has(task.id) ? [requeue(task.id, "woken")] : [])
}

/** Wakes the tasks that wait with tickets of any run but this, as those of a fork or an import do. */
export const wakeStrays = ({ tasks, waits }: State, uid: string | undefined): Array<Draft> =>
  Array.from(tasks.tickets.values()).flatMap(({ id, ticket }) =>
    ticket && !(uid && isOwn(uid, ticket)) && waits.parked.has(id) ? [requeue(id, "woken")] : []
  )

const parked = (state: State, fields: Omit<Draft<"task.parked">["event"], "type" | "status">): Draft => {
  const status = fields.forRoom || Waits.isMoving(state.waits, fields) ? "waiting" : "suspended"
  return { event: { ...fields, type: "task.parked", status } }
}

const dropped = (state: State, taskId: string, ids: ReadonlyArray<string>): Array<Draft> => {
  const outcomes = ids.length > 0 ? Outcomes.all(state.outcomes, taskId) : []
  return ids.flatMap((stepId): Array<Draft> => {
    const taken = outcomes.findLast((outcome) => outcome.stepId === stepId)
    const { name = "", owner, topic } = state.waits.open.get(stepId) ?? taken ?? {}
    if (topic === undefined) return []
    return [{ event: { type: "wait.dropped", taskId, stepId, name, owner, topic, value: taken?.body } }]
  })
}

/** The end of an attempt whose handlers have parked. What they wait for may have come while it was stopping. */
export const park = (
  state: State,
  task: Task,
  { awaits, forRoom, gone, ticket }: Parking,
  lingered: number | undefined,
  { offered }: Moment
): Array<Draft> => {
  const { id: taskId, phase } = task
  const calls = Conversations.openReceiptsOf(state.conversations, taskId)
  const unanswered = calls.filter(Conversations.awaitsAnswer).map(({ toolCallId }) => toolCallId)
  const isOvertaken =
    // An approved call stays answered for as long as it waits for its permit.
    (!ticket && calls.some(Conversations.isAnswered)) ||
    (ticket && offered?.has(ticket.id)) ||
    awaits.some((id) => !state.waits.open.has(id) && !unanswered.includes(id)) ||
    (forRoom && phase.status === "running" && state.ledger.freedAt > phase.start)
  const rest = { taskId, awaits, forRoom: forRoom || undefined, attention: unanswered.length > 0 || undefined }
  return [
    ...dropped(state, taskId, gone),
    parked(state, { ...rest, ticket, deadline: deadlineFor(state, task), lingered }),
    ...(isOvertaken ? [requeue(taskId, "woken")] : [])
  ]
}

/** Has each parked task look again, as its deadline may have changed. */
export const wakeAll = ({ waits }: State): Array<Draft> =>
  Array.from(waits.parked.keys(), (taskId) => requeue(taskId, "tightened"))

/** The events that follow next from values, outcomes and timers. A value that is there comes before any timeout. */
export const due = (state: State, now: number): ReadonlyArray<Draft> => {
  const { changed, matched, open, receivers, timers, values, woken } = state.waits
  const ended = (stepId: string | undefined, value?: number): Array<Draft> => {
    const wait = open.get(stepId ?? "")
    return wait
      ? [{ event: { type: "wait.ended", taskId: wait.taskId, stepId: wait.stepId, name: wait.name, value } }]
      : []
  }
  for (const topic of matched) return ended(receivers.get(topic)?.values().next().value, values.get(topic)?.[0]?.[0])
  const timer = timers.peek()
  if (timer && timer.at <= now) return timer.stepId ? ended(timer.stepId) : [requeue(timer.taskId, "woken")]
  for (const taskId of woken) return [requeue(taskId, "woken")]
  for (const taskId of changed) {
    const { attention, awaits = [], deadline, forRoom, ticket } = state.waits.parked.get(taskId) ?? {}
    return [parked(state, { taskId, awaits, forRoom, ticket, attention, deadline })]
  }
  return []
}
