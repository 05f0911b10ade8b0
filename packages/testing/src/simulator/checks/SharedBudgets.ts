import type { BudgetStore, RunEvent } from "@effect-swarm/core"
import type { Charge, Recording } from "../Recording.ts"
import { fits, measures, plus, zero } from "./Accounts.ts"
import type { Violation } from "./Evidence.ts"
import { ownPart } from "./Forks.ts"

const totalOf = ({ charges }: Recording, matches: (account: BudgetStore.Account) => boolean) =>
  [...charges.values()].reduce((sum, { accounts, amount }) => (accounts.some(matches) ? plus(sum, amount) : sum), zero)

/** Notes a charge that the store accepted, and checks it against the charges before it. */
export const noteCharge = (recording: Recording, id: string, charge: Charge): void => {
  if (recording.charges.has(id)) return
  for (const { key, limit, period } of charge.accounts) {
    const used = totalOf(recording, (account) => account.key === key && account.period === period)
    if (!fits(limit, used, charge.amount))
      recording.violations.push({ rule: "budget", message: `A call was admitted past the shared budget ${key}.` })
  }
  recording.charges.set(id, charge)
}

const knownCost = (event: RunEvent) =>
  event.type === "tool.started" ? { ...zero, nanoUsd: event.nanoUsd ?? 0 } : ("cost" in event && event.cost) || zero

/** A call whose reply came without usage, or never came, is a call all the same. */
const isUnknown = (event: RunEvent) => (event.type === "model.replied" || event.type === "model.failed") && !event.cost

/** Checks that shared budgets were charged for all that the runs journaled, under limits that the journals allow. */
export const checkSharedBudgets = (
  recording: Recording,
  journals: ReadonlyArray<ReadonlyArray<RunEvent>>
): Array<Violation> => {
  const budgetsOf = ([first]: ReadonlyArray<RunEvent>) => (first?.type === "run.started" ? first.rules.admission : [])
  const accounts = [...recording.charges.values()].flatMap((charge) => charge.accounts)
  return [...new Set(journals.flatMap(budgetsOf).map(({ key }) => key))].flatMap((key) => {
    const events = journals
      .filter((journal) => budgetsOf(journal).some((budget) => budget.key === key))
      .flatMap(ownPart)
    const owed = plus(
      events.map(knownCost).reduce((a, b) => plus(a, b), zero),
      {
        ...zero,
        modelCalls: events.filter(isUnknown).length
      }
    )
    const charged = totalOf(recording, (account) => account.key === key)
    const granted = [...journals.flatMap(budgetsOf), ...events.filter((event) => event.type === "budget.raised")]
    const isGranted = ({ limit }: BudgetStore.LimitedAccount) =>
      measures.every((measure) => granted.some((each) => each.key === key && each.limit[measure] === limit[measure]))
    return [
      measures.some((measure) => charged[measure] < owed[measure]) && `${key} was charged less than the runs spent.`,
      !accounts.filter((account) => account.key === key).every(isGranted) && `${key} had a limit that nobody set.`
    ].flatMap((message): Array<Violation> => (message ? [{ rule: "budget", message }] : []))
  })
}
