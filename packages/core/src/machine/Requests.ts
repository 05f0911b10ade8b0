import type { Command } from "../domain/Command.ts"
import type { Draft } from "../domain/Event.ts"
import { refusalOf } from "../domain/Remedy.ts"
import type { Request } from "../domain/Request.ts"
import { quote } from "../text/Format.ts"
import * as Answers from "./Answers.ts"
import * as BoardRules from "./BoardRules.ts"
import * as Facets from "./Facets.ts"
import { accept, type Decided, refuse, replyWith, type State } from "./State.ts"
import { find, hasEnded } from "./Tasks.ts"

type Received = Request | Extract<Command, { readonly _tag: "Unusable" }>

const message = (state: State, taskId: string, text: string, by?: string): Decided => {
  const task = find(state.tasks, taskId)
  if (!task) return refuse(`No task has the id ${quote(taskId)}.`)
  if (!("agent" in task.plan)) return refuse(`Task ${quote(taskId)} is a reducer, and only agents read messages.`)
  if (hasEnded(task)) return refuse(`Task ${quote(taskId)} has ended (${task.phase.status}).`)
  return accept([{ event: { type: "message.received", taskId, by }, body: text }])
}

const weigh = (state: State, request: Received, now: number): Decided => {
  const { cancelling } = state.control
  if (request._tag === "Unusable") return refuse(request.reason)
  if (request._tag === "Cancel") return accept(cancelling ? [] : [{ event: { type: "run.cancelling" } }])
  // Draining changes the driver, and nothing in the run.
  if (request._tag === "Drain") return accept([])
  if (cancelling) return refuse("It is being cancelled.")
  if (request._tag === "Message") return message(state, request.taskId, request.text, request.by)
  if (request._tag === "Conversation") {
    const { messages, taskId } = request
    const task = state.tasks.unfinished.get(taskId)
    const isAwaited = task && state.tasks.awaitingConversation.has(task)
    return accept(isAwaited ? [{ event: { type: "agent.inherited", taskId }, body: messages }] : [])
  }
  if (request._tag === "Post") {
    const fault = BoardRules.refFault(state, request.note)
    if (fault !== undefined) return refuse(fault)
    return accept([BoardRules.posted(state, request.note, { author: request.by ?? "application" })])
  }
  if (request._tag === "Facet") {
    const outcome = Facets.weigh(state, request.facet, request.command, request.by, now)
    return typeof outcome === "string" ? refuse(outcome) : accept(outcome.drafts)
  }
  return Answers.decide(state, request.answers, request.by)
}

/** Gives a request its one journaled outcome, or repeats the outcome that it already has. */
export const decide = (state: State, request: Received, now: number): Decided => {
  const earlier = state.control.outcomes.get(request.id)
  if (earlier) return replyWith(earlier)
  const { drafts, reply } = weigh(state, request, now)
  const { by, digest } = request._tag === "Unusable" ? {} : request
  const about = { requestId: request.id, digest }
  if (reply._tag === "Refused")
    return { drafts: [{ event: { type: "request.refused", ...about, ...refusalOf(reply.reason) } }], reply }
  const accepted: Draft = { event: { type: "request.accepted", ...about, by } }
  return {
    drafts: [accepted, ...drafts],
    reply: { _tag: "Accepted", sequence: state.sequence + 1, unchanged: drafts.length === 0 }
  }
}
