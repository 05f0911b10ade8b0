import type { Event, EventOf } from "../domain/Event.ts"
import type { Window } from "../domain/Policy.ts"
import { add, type Amount, type Limit, measures, nothing, subtract, type TokenUsage } from "../domain/Usage.ts"

export interface Tally {
  spent: Amount
  /** The estimates of calls in flight. */
  held: Amount
  /** The part of `spent` that is estimates, because the real usage never arrived. */
  unknown: Amount
  /** Calls of models without a price, whose cost `spent` lacks. */
  unpricedCalls: number
  readonly tokens: Record<keyof TokenUsage, number>
}

/** A task's budget, a shared one, or else the run's. */
export interface Target {
  readonly taskId?: string | undefined
  readonly key?: string | undefined
  readonly window?: Window | undefined
}

/** Totals, and one record for each call in flight. A call that has ended leaves no record. */
export interface State {
  readonly run: Tally
  readonly byTask: Map<string, Tally>
  readonly byModel: Map<string, Tally>
  readonly holds: Map<number, EventOf<"model.called">>
  /** Each raise, with the declared limit that it overrode. */
  readonly raises: Map<string, { readonly limit: Limit; readonly over: Limit }>
  /** The sequence of the latest raise. */
  raisedAt: number
}

export const emptyTally = (): Tally => ({
  spent: nothing,
  held: nothing,
  unknown: nothing,
  unpricedCalls: 0,
  tokens: { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, reasoningTokens: 0 }
})

export const initial = (): State => ({
  run: emptyTally(),
  byTask: new Map(),
  byModel: new Map(),
  holds: new Map(),
  raises: new Map(),
  raisedAt: 0
})

const nameOf = ({ key, taskId, window }: Target) => JSON.stringify([taskId, key, window])

/** The limit in force. A raise stands until the declared limit is tightened again. */
export const limitOf = (state: State, target: Target, declared: Limit): Limit => {
  const raise = state.raises.size > 0 ? state.raises.get(nameOf(target)) : undefined
  if (!raise) return declared
  const raised = measures.filter((measure) => raise.over[measure] === declared[measure])
  return { ...declared, ...Object.fromEntries(raised.map((measure) => [measure, raise.limit[measure]])) }
}

const tallyIn = (tallies: Map<string, Tally>, name: string) => {
  const tally = tallies.get(name) ?? emptyTally()
  tallies.set(name, tally)
  return tally
}

const talliesOf = (state: State, { model, taskId }: EventOf<"model.called">) => [
  state.run,
  tallyIn(state.byTask, taskId),
  tallyIn(state.byModel, model)
]

const tokenKinds = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens"] as const

const settle = (state: State, call: number, cost?: Amount, usage?: TokenUsage) => {
  const hold = state.holds.get(call)
  if (!hold) return
  state.holds.delete(call)
  const spent = cost ?? hold.estimate
  for (const tally of talliesOf(state, hold)) {
    tally.held = subtract(tally.held, hold.estimate)
    tally.spent = add(tally.spent, spent)
    if (!cost) tally.unknown = add(tally.unknown, spent)
    if (hold.unpriced && spent.modelCalls === 0) tally.unpricedCalls--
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

export const apply = (state: State, event: Event): void => {
  switch (event.type) {
    case "model.called":
      state.holds.set(event.sequence, event)
      for (const tally of talliesOf(state, event)) {
        tally.held = add(tally.held, event.estimate)
        if (event.unpriced) tally.unpricedCalls++
      }
      return
    case "model.replied":
    case "model.failed":
      return settle(state, event.call, event.cost, event.usage)
    case "tool.started":
      if (event.nanoUsd === undefined) return
      for (const tally of [state.run, tallyIn(state.byTask, event.taskId)]) {
        tally.spent = add(tally.spent, { ...nothing, nanoUsd: event.nanoUsd })
      }
      return
    case "task.completed":
    case "task.failed":
    case "task.retrying":
    case "task.requeued":
    case "task.suspended":
    case "task.interrupted":
    case "task.cancelled":
      // The attempt is over, so whatever it still had in flight is lost, and stays counted.
      if (!state.byTask.get(event.taskId)?.held.modelCalls) return
      for (const [call, hold] of state.holds) if (hold.taskId === event.taskId) settle(state, call)
  }
}
