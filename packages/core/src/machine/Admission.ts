import type { Intent, Reply } from "../domain/Command.ts"
import type { Admission } from "../domain/Policy.ts"
import { advise } from "../domain/Remedy.ts"
import type { BudgetKind } from "../domain/TaskErrors.ts"
import {
  add,
  type Amount,
  describeOverrun,
  excessOf,
  type Limit,
  limitOf as limitOfBudget,
  nothing,
  overrun
} from "../domain/Usage.ts"
import { quote } from "../text/Format.ts"
import * as Ledger from "./Ledger.ts"
import { type Decision, replyWith, type State } from "./State.ts"
import { find } from "./Tasks.ts"

/** The limit that the rules give a budget, before any raise, or nothing if the run has no such budget. */
export const declaredLimit = ({ control, tasks }: State, { key, taskId, window }: Ledger.Target): Limit | undefined => {
  if (key !== undefined)
    return control.rules.admission.find((entry) => entry.key === key && entry.window === window)?.limit
  if (taskId === undefined) return control.rules.budget
  const task = find(tasks, taskId)
  return task && control.bindings.get(task.lane.binding)?.budget
}

export const limitOf = (state: State, target: Ledger.Target): Limit =>
  Ledger.limitOf(state.ledger, target, declaredLimit(state, target) ?? {})

/** The run's shared budgets, with the limits now in force. */
export const sharedBudgets = (state: State): ReadonlyArray<Admission> =>
  state.control.rules.admission.map((entry) => ({ ...entry, limit: limitOf(state, entry) }))

export const amountOf = ({ event }: Intent): Amount =>
  event.type === "model.called" ? event.estimate : { ...nothing, nanoUsd: event.nanoUsd ?? 0 }

/** A model that has billed the run above its price is expected to do so again. */
export const withSurcharge = ({ ledger }: State, intent: Intent): Intent => {
  const { event } = intent
  if (event.type !== "model.called" || !ledger.surcharges.has(event.model)) return intent
  const estimate = add(event.estimate, { ...nothing, nanoUsd: ledger.surcharges.get(event.model) ?? 0 })
  return { event: { ...event, estimate } }
}

const setPrice =
  "Give it one in dollars per million tokens, as in Models.layer(id, { price: { input: 3, output: 15 } })."

export const noPrice = (model: string): Reply => ({
  _tag: "Unpriced",
  ...advise(`The model ${quote(model)} has no known price, so a usd limit cannot be kept.`, "set-price", setPrice)
})

export interface Budget {
  readonly kind: BudgetKind
  readonly name: string
  readonly limit: Limit
  readonly tally: Ledger.Tally
}

/** Those that a call or a child comes under. */
export const budgetsOf = (state: State, call: Pick<Intent["event"], "budgets" | "taskId">): Array<Budget> => {
  const { budgets = [], taskId } = call
  const { byCohort, byTask, byThread, run } = state.ledger
  const cohort = find(state.tasks, taskId)?.plan.cohort
  const budget = (kind: BudgetKind, name: string, limit: Limit, tally = new Ledger.Tally()) => ({
    kind,
    name,
    limit,
    tally
  })
  return [
    ...budgets.map(({ limit, thread }) =>
      budget("nested", "The nested agent's budget", limit, byThread.get(Ledger.threadKey(taskId, thread)))
    ),
    ...(cohort
      ? [budget("cohort", `The budget of ${quote(cohort.id)}`, limitOfBudget(cohort.budget), byCohort.get(cohort.id))]
      : []),
    budget("run", "The run's budget", limitOf(state, {}), run),
    budget("task", `The budget of task ${quote(taskId)}`, limitOf(state, { taskId }), byTask.get(taskId))
  ]
}

const unraisable = "No request can raise it. Give it more in the code that sets it"

/** Why there is no room for an amount: for good, until a child has ended, or until a call in flight has. */
export const lackIn = (budgets: ReadonlyArray<Budget>, amount: Amount, mayPark = false): Reply | "Wait" | undefined => {
  for (const { kind, limit, name, tally } of budgets) {
    const remedy = kind === "cohort" || kind === "nested" ? unraisable : undefined
    const message = describeOverrun(name, limit, tally.spent, amount, tally.unknown, remedy)
    if (message !== undefined)
      return { _tag: "OverBudget", message, budget: kind, excess: excessOf(limit, tally.spent, amount) }
  }
  const isShort = (taken: (tally: Ledger.Tally) => Amount) =>
    budgets.some(({ limit, tally }) => overrun(limit, add(tally.spent, taken(tally)), amount))
  if (!isShort(({ held, lent }) => add(held, lent))) return undefined
  return mayPark && isShort(({ lent }) => lent) ? { _tag: "NoRoom" } : "Wait"
}

/** Admits a call if spent, held and its own amount together fit every budget that its task is under. */
export const admit = (state: State, asked: Intent, mayPark?: boolean): Decision => {
  const intent = withSurcharge(state, asked)
  const { event } = intent
  const amount = amountOf(intent)
  const budgets = budgetsOf(state, event)
  for (const { limit, name, tally } of budgets) {
    if (limit.nanoUsd !== undefined && (event.type === "model.called" || amount.nanoUsd > 0)) {
      if (event.type === "model.called" && event.unpriced) return replyWith(noPrice(event.model))
      if (tally.unpricedCalls > 0) {
        const message = `${name} has a usd limit, but ${tally.unpricedCalls} earlier model call(s) had no price, so what is left is unknown. Limit tokens or modelCalls instead, or start a new run.`
        return replyWith({ _tag: "Unpriced", message })
      }
    }
  }
  const lack = lackIn(budgets, amount, mayPark)
  if (lack) return lack === "Wait" ? lack : replyWith(lack)
  return { drafts: [intent], reply: { _tag: "Admitted", sequence: state.sequence + 1 } }
}
