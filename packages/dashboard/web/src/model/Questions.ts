import type { Fold } from "@effect-swarm/core"
import type { Event, Moment } from "./Journal.ts"
import { hasEnded } from "./Tasks.ts"

/** Something that a task asks of a person. */
export type Question = { readonly task: Fold.Task } & (
  | { readonly kind: "call"; readonly call: Fold.Call }
  | { readonly kind: "interrupted" | "budget" | "stuck" }
)

export const questionsOf = (task: Fold.Task): Array<Question> => {
  const { calls, error, status } = task
  const about = calls.map((call): Question => ({ kind: "call", task, call }))
  if (status === "needs_reconciliation") return [...about, { kind: "interrupted", task }]
  if (status === "suspended" && error?.budget) return [...about, { kind: "budget", task }]
  return status === "suspended" && error && calls.length === 0 ? [{ kind: "stuck", task }] : about
}

/** The same call, or the same task, may be asked about again. That is another question. */
export const keyOf = (question: Question) => {
  const { attempt } = question.task
  if (question.kind !== "call") return `${question.kind} ${attempt}`
  const { arguments: asked, awaits, toolCallId } = question.call
  return `${awaits} ${asked ?? `${toolCallId} ${attempt}`}`
}

/** What a verdict made of its call. */
export const verdictOf = ({
  approved,
  by,
  corrected,
  expired
}: Extract<Event, { readonly type: "approval.answered" }>) => {
  if (expired) return "denied, as nobody answered in time"
  return `${corrected ? "corrected and " : ""}${approved ? "approved" : "denied"}${by ? ` by ${by}` : ""}`
}

/** What has become of a question that is no longer open. */
export const closingOf = ({ eventsOf, tasks }: Moment, question: Question): string => {
  const { attempt, id } = question.task
  const call = question.kind === "call" ? question.call : undefined
  // A step has no arguments to tell its tries apart, but is in doubt only once in an attempt.
  const began = eventsOf(id).find((event) => event.type === "task.started" && event.attempt === attempt)
  const askedAt = call?.arguments ?? began?.sequence ?? 0
  const answer = eventsOf(id).find(
    (event) => "toolCallId" in event && event.toolCallId === call?.toolCallId && event.sequence > askedAt
  )
  const by = answer && "by" in answer && answer.by ? ` by ${answer.by}` : ""
  if (answer?.type === "approval.answered") return `This call has been ${verdictOf(answer)}.`
  if (answer?.type === "tool.supplied" && answer.expired) return "It has timed out."
  if (answer?.type === "tool.supplied") return `Its result has been given${by}.`
  if (answer?.type === "tool.authorised") return `It has been allowed to run again${by}.`
  const { status = "pending" } = tasks.get(id) ?? {}
  return hasEnded(status) ? `The task has ended (${status}).` : "This has been answered."
}
