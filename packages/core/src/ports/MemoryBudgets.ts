import * as Effect from "effect/Effect"
import { add, type Amount, nothing, overrun, subtract } from "../domain/Usage.ts"
import type { Account, BudgetStore, Charged } from "./BudgetStore.ts"

const indexOf = ({ key, period }: Account) => JSON.stringify([key, period])

export const make = (): BudgetStore => {
  const totals = new Map<string, Amount>()
  const charges = new Map<string, { readonly accounts: ReadonlyArray<Account>; readonly amount: Amount }>()
  const warners = new Map<string, string>()

  const used = (account: Account) => totals.get(indexOf(account)) ?? nothing

  const record = (id: string, accounts: ReadonlyArray<Account>, amount: Amount) => {
    const change = subtract(amount, charges.get(id)?.amount ?? nothing)
    for (const account of accounts) totals.set(indexOf(account), add(used(account), change))
    charges.set(id, { accounts, amount })
  }

  return {
    charge: (id, accounts, estimate) =>
      Effect.sync((): Charged => {
        if (charges.has(id)) return { _tag: "Accepted" }
        for (const [index, account] of accounts.entries()) {
          if (overrun(account.limit, used(account), estimate)) return { _tag: "Refused", index, used: used(account) }
        }
        record(id, accounts, estimate)
        return { _tag: "Accepted" }
      }),

    correct: (id, actual) =>
      Effect.sync(() => {
        const charge = charges.get(id)
        if (charge) record(id, charge.accounts, actual)
      }),

    read: (account) => Effect.sync(() => used(account)),

    warn: (account, id) =>
      Effect.sync(() => {
        if (!warners.has(indexOf(account))) warners.set(indexOf(account), id)
        return warners.get(indexOf(account)) === id
      })
  }
}
