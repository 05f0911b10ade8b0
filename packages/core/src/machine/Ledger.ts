import type { Collections } from "../archive/Archive.ts"
import type { Table } from "../archive/Table.ts"
import type { Event, EventOf } from "../domain/Event.ts"
import type { Window } from "../domain/Policy.ts"
import { add, type Limit, measures, nothing, subtract } from "../domain/Usage.ts"

export class Tally {
  spent = nothing
  /** The estimates of calls in flight. */
  held = nothing
  /** The part of `spent` that is estimates, because the real usage never arrived. */
  unknown = nothing
  /** Calls of models without a price, whose cost `spent` lacks. */
  unpricedCalls = 0
  readonly tokens = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, reasoningTokens: 0 }
}

/** A task's budget, a shared one, or else the run's. */
export interface Target {
  readonly taskId?: string | undefined
  readonly key?: string | undefined
  readonly window?: Window | undefined
}

/** Totals, and one record for each call in flight. A call that has ended leaves no record. */
export class State {
  readonly run = new Tally()
  readonly byTask: Table<Tally>
  readonly byModel = new Map<string, Tally>()
  readonly byCohort: Table<Tally>
  /** Those of the nested agents that have a budget. */
  readonly byThread: Table<Tally>
  readonly holds = new Map<number, EventOf<"model.called">>()
  /** For each model, the most by which a call was billed above its price. */
  readonly surcharges = new Map<string, number>()
  /** Each raise, with the declared limit that it overrode. */
  readonly raises = new Map<string, { readonly limit: Limit; readonly over: Limit }>()
  /** The sequence of the latest raise. */
  raisedAt = 0

  constructor(collections: Collections) {
    this.byTask = collections.table("task-tallies")
    this.byCohort = collections.table("cohort-tallies")
    this.byThread = collections.table("thread-tallies")
  }
}

export const save = ({ byModel, holds, raisedAt, raises, run, surcharges }: State) => ({
  run,
  byModel: [...byModel],
  holds: [...holds.values()],
  surcharges: [...surcharges],
  raises: [...raises],
  raisedAt
})

export const restore = (state: State, saved: ReturnType<typeof save>): void => {
  Object.assign(state.run, saved.run)
  for (const [model, tally] of saved.byModel) state.byModel.set(model, tally)
  for (const call of saved.holds) state.holds.set(call.sequence, call)
  for (const [model, surcharge] of saved.surcharges) state.surcharges.set(model, surcharge)
  for (const [name, raised] of saved.raises) state.raises.set(name, raised)
  state.raisedAt = saved.raisedAt
}

const nameOf = ({ key, taskId, window }: Target) => JSON.stringify([taskId, key, window])

/** The limit in force. A raise stands until the declared limit is tightened again. */
export const limitOf = (state: State, target: Target, declared: Limit): Limit => {
  const raise = state.raises.size > 0 ? state.raises.get(nameOf(target)) : undefined
  if (!raise) return declared
  const raised = measures.filter((measure) => raise.over[measure] === declared[measure])
  return { ...declared, ...Object.fromEntries(raised.map((measure) => [measure, raise.limit[measure]])) }
}

const tallyIn = (tallies: Table<Tally> | Map<string, Tally>, name: string) => {
  const tally = tallies.get(name) ?? new Tally()
  tallies.set(name, tally)
  return tally
}

export const threadKey = (taskId: string, thread: string): string => `${thread} ${taskId}`

type CohortOf = (taskId: string) => string | undefined

/** Those that a call counts toward, for changing them. */
const talliesOf = (state: State, call: EventOf<"model.called" | "tool.started">, cohortOf: CohortOf) => {
  const cohort = cohortOf(call.taskId)
  const tallies = [state.run, tallyIn(state.byTask, call.taskId)]
  if (cohort !== undefined) tallies.push(tallyIn(state.byCohort, cohort))
  for (const { thread } of call.budgets ?? []) tallies.push(tallyIn(state.byThread, threadKey(call.taskId, thread)))
  if (call.type === "model.called") tallies.push(tallyIn(state.byModel, call.model))
  return tallies
}

const tokenKinds = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens"] as const

type Bill = Pick<EventOf<"model.failed">, "cost" | "surcharge" | "usage">

const settle = (state: State, call: number, cohortOf: CohortOf, { cost, surcharge, usage }: Bill = {}) => {
  const hold = state.holds.get(call)
  if (!hold) return
  state.holds.delete(call)
  if (surcharge) state.surcharges.set(hold.model, Math.max(surcharge, state.surcharges.get(hold.model) ?? 0))
  const spent = cost ?? hold.estimate
  for (const tally of talliesOf(state, hold, cohortOf)) {
    tally.held = subtract(tally.held, hold.estimate)
    tally.spent = add(tally.spent, spent)
    if (!cost) tally.unknown = add(tally.unknown, spent)
    if (hold.unpriced && (spent.modelCalls === 0 || surcharge !== undefined)) tally.unpricedCalls--
    for (const kind of tokenKinds) tally.tokens[kind] += usage?.[kind] ?? 0
  }
}

export const raise = (state: State, event: EventOf<"budget.raised">, declared: Limit): void => {
  const { limit } = event
  state.raisedAt = event.sequence
  const given = measures.filter((measure) => limit[measure] !== undefined).map((measure) => [measure, limit[measure]])
  state.raises.set(nameOf(event), {
    limit: { ...limitOf(state, event, declared), ...Object.fromEntries(given) },
    over: declared
  })
}

/** Looks at the tallies that `apply` will. */
export const prepare = ({ byCohort, byTask, byThread, holds }: State, event: Event, cohortOf: CohortOf): void => {
  if (!("taskId" in event) || event.taskId === undefined) return
  const { taskId } = event
  const calls =
    event.type === "model.called" || event.type === "tool.started"
      ? [event]
      : [...holds.values()].filter((call) => call.taskId === taskId)
  if (calls.length === 0) return
  const cohort = cohortOf(taskId)
  byTask.get(taskId)
  if (cohort !== undefined) byCohort.get(cohort)
  for (const { budgets = [] } of calls) for (const { thread } of budgets) byThread.get(threadKey(taskId, thread))
}

export const apply = (state: State, event: Event, cohortOf: CohortOf): void => {
  switch (event.type) {
    case "model.called": {
      state.holds.set(event.sequence, event)
      for (const tally of talliesOf(state, event, cohortOf)) {
        tally.held = add(tally.held, event.estimate)
        if (event.unpriced) tally.unpricedCalls++
      }
      return
    }
    case "model.replied":
    case "model.failed":
      return settle(state, event.call, cohortOf, event)
    case "tool.started":
      if (event.nanoUsd === undefined) return
      for (const tally of talliesOf(state, event, cohortOf)) {
        tally.spent = add(tally.spent, { ...nothing, nanoUsd: event.nanoUsd })
      }
      return
    case "task.completed":
    case "task.failed":
    case "task.retrying":
    case "task.waiting":
    case "task.requeued":
    case "task.suspended":
    case "task.interrupted":
    case "task.cancelled":
      // The attempt is over, so whatever it still had in flight is lost, and stays counted.
      for (const [call, hold] of state.holds) if (hold.taskId === event.taskId) settle(state, call, cohortOf)
  }
}
