import { Invariants } from "@effect-swarm/testing"
import { groupBy } from "effect/Array"
import { type Evidence, ofType, type RunCheck } from "./Evidence.ts"
import * as Isolation from "./Isolation.ts"
import { effectsOf, type Entry, only } from "./Ledger.ts"
import * as Permits from "./Permits.ts"
import * as Queues from "./Queues.ts"
import * as Waits from "./Waits.ts"
import type { Limit } from "./Workload.ts"

const lostEvents: RunCheck = function* ({ digests, events }, entries) {
  // A parent's next driver may create its child again. The store then acknowledges, and keeps the first with its times.
  const isChild = ofType(events, "run.started")[0]?.parent !== undefined
  for (const ack of only(entries, "ack")) {
    const isKept = (digest: string, stored: string | undefined) =>
      isChild && ack.token === null ? stored !== undefined : stored === digest
    const index = ack.digests.findIndex((digest, offset) => !isKept(digest, digests[ack.after + offset]))
    if (index >= 0) yield `event ${ack.after + index + 1} was acknowledged, and is missing or different`
  }
  const starts = ofType(events, "task.started")
  for (const { attempt, taskId } of only(entries, "effect")) {
    if (starts.some((start) => start.taskId === taskId && start.attempt === attempt)) continue
    yield `attempt ${attempt} of ${taskId} had an effect, and its start is not in the journal`
  }
}

const gaps: RunCheck = function* ({ digests, events, sequence, status }) {
  if (status === "RunDamaged") yield "the journal cannot be read to its end"
  const index = events.findIndex((event, position) => event.sequence !== position + 1)
  if (index >= 0) yield `event ${index + 1} is missing`
  if (events.length !== sequence || digests.length !== sequence) {
    yield `the head is at ${sequence}, with ${digests.length} events stored and ${events.length} read`
  }
}

/** A write is stale if it went in after the point at which a later lease found the run. */
const staleWrites: RunCheck = function* (_, entries) {
  const grants = only(entries, "grant")
  for (const { after, digests, token } of only(entries, "ack")) {
    if (token === null || digests.length === 0) continue
    const own = grants.findLast((grant) => grant.token === token)
    if (!own) yield `event ${after + 1} was written without a lease`
    else if (grants.some((it) => it.sequence <= after && (it.sequence > own.sequence || it.askedAt > own.answeredAt))) {
      yield `event ${after + 1} was written by a driver whose lease had been replaced`
    }
  }
}

const unsafeEffects: RunCheck = function* ({ events }, entries) {
  const effects = effectsOf(entries)
  const unsafe = effects.filter(({ safe }) => !safe)
  for (const [name, group] of Object.entries(groupBy(unsafe, ({ action, taskId }) => `${action} of ${taskId}`))) {
    if (group.length > 1) yield `${name} happened ${group.length} times`
  }
  const happened = (taskId: string, action: string) =>
    effects.some((it) => it.taskId === taskId && it.action === action)
  const completed = new Set(ofType(events, "task.completed").map(({ taskId }) => taskId))
  const withSteps = new Set(ofType(events, "step.started").map(({ taskId }) => taskId))
  const claimed = [
    ...ofType(events, "tool.finished").filter(({ isError }) => !isError),
    ...ofType(events, "task.created", "task.spawned").flatMap(({ task, taskId }) =>
      "reducer" in task && completed.has(taskId) && !withSteps.has(taskId) ? [{ taskId, tool: task.reducer }] : []
    )
  ]
  for (const { taskId, tool } of claimed) {
    if (!happened(taskId, tool)) yield `${tool} of ${taskId} is journaled as done, and never happened`
  }
  const approvals = ofType(events, "approval.answered").filter(({ approved }) => approved)
  for (const { action, taskId } of unsafe) {
    if (action === "refund" && !approvals.some((it) => it.taskId === taskId)) yield `${taskId} refunded unapproved`
  }
}

const measures = ["modelCalls", "tokens"] as const

const spendOf = (entries: ReadonlyArray<Entry>): Required<Limit> => {
  const calls = only(entries, "model")
  return { modelCalls: calls.length, tokens: calls.reduce((sum, { tokens }) => sum + tokens, 0) }
}

const excess = (subject: string, used: Required<Limit>, limit: Limit) =>
  measures.flatMap((measure) =>
    used[measure] > (limit[measure] ?? Infinity)
      ? [`${subject}: ${used[measure]} ${measure}, over ${limit[measure]}`]
      : []
  )

/** A call counts as its estimate until its cost is journaled, which for a lost call is never. */
const runBudget: RunCheck = function* ({ events, order }, entries) {
  yield* excess("the model served", spendOf(entries), order.budget)
  const calls = new Map<number, Required<Limit>>()
  for (const event of ofType(events, "model.called", "model.replied", "model.failed")) {
    if (event.type === "model.called") {
      calls.set(event.sequence, event.estimate)
      const total = (measure: keyof Limit) => [...calls.values()].reduce((sum, call) => sum + call[measure], 0)
      const used = { modelCalls: total("modelCalls"), tokens: total("tokens") }
      yield* excess(`event ${event.sequence} admitted`, used, order.budget)
    } else if (event.cost) calls.set(event.call, event.cost)
  }
}

const sharedBudgets = ({ accounts, journals, ledger }: Evidence) => {
  const shares = journals.flatMap(({ order }) => order.admission.map((budget) => ({ ...budget, runId: order.runId })))
  return Object.values(groupBy(shares, ({ key }) => key)).flatMap((group) => {
    const [{ key, limit }] = group
    const served = spendOf(ledger.filter((entry) => group.some(({ runId }) => runId === entry.runId)))
    const charged = accounts[key] ?? { modelCalls: 0, tokens: 0 }
    return [
      ...excess(`${key}: the model served`, served, limit),
      ...excess(`${key}: the store admitted`, charged, limit),
      ...excess(`${key}: more was served than charged`, served, charged)
    ]
  })
}

/** The workload's tasks fail only for lack of budget, so any other failure is a fault that reached a task. */
const unsettled: RunCheck = function* ({ events, status }) {
  const last = events.at(-1)
  if (ofType(events, "schedule.set").length > 0) return
  if (last?.type !== "run.settled" || last.status !== status) return yield `it is ${status}, after ${last?.type}`
  const ends = ofType(events, "task.completed", "task.failed", "task.blocked", "task.cancelled")
  for (const { taskId } of ofType(events, "task.created", "task.spawned")) {
    const { length } = ends.filter((end) => end.taskId === taskId)
    if (length !== 1) yield `${taskId} ended ${length} times`
  }
  for (const { error, taskId } of ofType(events, "task.failed")) {
    if (error._tag !== "BudgetExceeded") yield `${taskId} failed with ${error._tag}: ${error.message}`
  }
}

const invariants: RunCheck = ({ events }) =>
  Invariants.check(events).map(({ message, rule, sequence }) => `${rule}, at event ${sequence}: ${message}`)

/** The violations of each promise. */
export const check = (evidence: Evidence) => {
  const entries = groupBy(evidence.ledger, ({ runId = "" }) => runId)
  const inEachRun = (runCheck: RunCheck) =>
    evidence.journals.flatMap((journal) => {
      const { runId } = journal.order
      return [...runCheck(journal, entries[runId] ?? [])].map((violation) => `${runId}: ${violation}`)
    })
  return {
    "no acknowledged event lost": inEachRun(lostEvents),
    "no gap": inEachRun(gaps),
    "no write by a stale driver": inEachRun(staleWrites),
    "no unsafe effect twice": inEachRun(unsafeEffects),
    "no step twice, and every pass alike": inEachRun(Waits.steps),
    "values once and in order, no early wake": inEachRun(Waits.waits),
    "one run for each child and tick": [...Waits.children(evidence)],
    "no budget overrun": [...inEachRun(runBudget), ...sharedBudgets(evidence)],
    "no more holders than a limit": [...Permits.holders(evidence)],
    "no more starts than a rate": [...Permits.rates(evidence)],
    "no acknowledged permit lost": Permits.lost(evidence),
    "no permit, ticket or queue left": [...Permits.leftovers(evidence)],
    "queues in order": [...Queues.order(evidence)],
    "a killer backs off, and runs alone": [...Isolation.killers(evidence)],
    "no work lost or held up in a drill": [...Isolation.drills(evidence)],
    "no spinning claims": inEachRun(Isolation.spins),
    "every run settled": inEachRun(unsettled),
    "the engine's invariants hold": inEachRun(invariants)
  }
}
