// Steps and waits as readers see them.
import type { Step } from "../domain/Snapshot.ts"
import type { Begun, Outcome, Wait } from "../domain/Step.ts"
import { quote } from "../text/Format.ts"
import { isUncertain, openReceiptsOf } from "./Conversations.ts"
import * as Outcomes from "./Outcomes.ts"
import type { State } from "./State.ts"
import { stepOf } from "./Steps.ts"
import { hasEnded, type Task } from "./Tasks.ts"
import * as Tickets from "./Tickets.ts"
import { waitsOf } from "./WaitState.ts"

const viewOf = (step: Begun & Partial<Outcome>, status: Step["status"]): Step => {
  const { body, endedAt, failures, kind, name, owner, runId, startedAt, stepId, topic, until } = step
  const facts = Object.entries({ toolCallId: owner, endedAt, until, topic, runId, failures, body })
  return {
    stepId,
    name,
    kind: kind === "backoff" ? "step" : kind === "timer" ? "sleep" : kind,
    status,
    startedAt,
    ...Object.fromEntries(facts.filter(([, value]) => value !== undefined))
  }
}

const statusOf = ({ body, isError, kind }: Outcome, task: Task): Step["status"] => {
  if (kind === "backoff") return hasEnded(task) ? "failed" : "waiting"
  if (kind === "receive" && body === undefined) return "timed_out"
  return isError ? "failed" : "completed"
}

export const stepsOf = (state: State, task: Task): Array<Step> => {
  const { id, phase } = task
  const steps = new Map<string, readonly [start: number, step: Step]>()
  const put = (step: Begun, status: Step["status"]) =>
    steps.set(step.stepId, [steps.get(step.stepId)?.[0] ?? step.start, viewOf(step, status)])
  for (const outcome of Outcomes.all(state.outcomes, id)) {
    if (outcome.isDropped) steps.delete(outcome.stepId)
    else put(outcome, statusOf(outcome, task))
  }
  for (const wait of waitsOf(state.waits, id)) put(wait, "waiting")
  for (const receipt of openReceiptsOf(state.conversations, id)) {
    const step = stepOf(receipt)
    if (step) put(step, phase.status === "running" ? "running" : isUncertain(receipt) ? "uncertain" : "waiting")
  }
  return [...steps.values()].toSorted(([a], [b]) => a - b).map(([, step]) => step)
}

const none: ReadonlyArray<Step> = []

export const openWaitsOf = ({ waits }: State, { id }: Task): ReadonlyArray<Step> =>
  waits.byTask.has(id) ? waitsOf(waits, id).map((wait) => viewOf(wait, "waiting")) : none

const describe = ({ isSuspended, kind, name, runId = "", topic = "", until }: Wait) => {
  const time = until === undefined ? "" : `, until ${new Date(until).toISOString()}`
  if (kind === "receive") return `a value on the topic ${quote(topic)}${time}`
  if (kind === "child") return `the child run ${quote(runId)}${isSuspended ? ", which is suspended" : ""}`
  if (kind === "timer") return `its ${name}${time}`
  return `${kind === "sleep" ? "the sleep" : "another try of the step"} ${quote(name)}${time}`
}

const mostDescribed = 3

/** What a parked task waits for, and when time alone ends that. */
export const restOf = ({ waits }: State, { id }: Task) => {
  const parked = waits.parked.get(id)
  if (!parked) return undefined
  const awaited = parked.awaits.flatMap((stepId) => waits.open.get(stepId) ?? [])
  const parts = [
    ...awaited.slice(0, mostDescribed).map(describe),
    ...(awaited.length > mostDescribed ? [`${awaited.length - mostDescribed} more`] : []),
    ...(parked.ticket ? [Tickets.describe(parked.ticket.key)] : []),
    ...(parked.forRoom ? ["budget that its run's children hold"] : [])
  ]
  const wakeAt = awaited.reduce((at, { until = Infinity }) => Math.min(at, until), parked.deadline ?? Infinity)
  const waitingFor = parts.join("; ") || undefined
  return { waitingFor, limit: parked.ticket?.key, wakeAt: wakeAt < Infinity ? wakeAt : undefined }
}
