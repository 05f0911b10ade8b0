import { BudgetStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { type Cases, gives, oddStrings, times } from "./Fixtures.ts"

const withBudgets = (body: (store: BudgetStore.BudgetStore) => Effect.fn.Return<void, unknown>) =>
  Effect.flatMap(BudgetStore.BudgetStore, Effect.fnUntraced(body))

const amount = (nanoUsd: number, tokens = 0, modelCalls = 0): BudgetStore.Amount => ({ nanoUsd, tokens, modelCalls })

const account = (limit: BudgetStore.Limit = {}) => ({ key: randomUUID(), period: "2025-01-31", limit })

const accepted = { _tag: "Accepted" } as const

const refused = (index: number, used: BudgetStore.Amount) => ({ _tag: "Refused", index, used }) as const

export const budgets: Cases = {
  "charges add up on each of their accounts, from nothing": withBudgets(function* (store) {
    const [user, team] = [account(), account()]
    yield* gives(store.read(user), amount(0))
    yield* gives(store.charge(randomUUID(), [user, team], amount(5, 7, 1)), accepted)
    yield* gives(store.charge(randomUUID(), [team], amount(10, 20, 1)), accepted)
    yield* gives(store.charge(randomUUID(), [], amount(1)), accepted)
    yield* gives(store.read(user), amount(5, 7, 1))
    yield* gives(store.read(team), amount(15, 27, 2))
    yield* gives(store.read({ ...team, period: "2025-02-01" }), amount(0))
  }),

  "each measure can be used up to its limit and no further": withBudgets(function* (store) {
    for (const measure of ["nanoUsd", "tokens", "modelCalls"]) {
      const limited = account({ [measure]: 10 })
      yield* gives(store.charge(randomUUID(), [limited], amount(11, 11, 11)), refused(0, amount(0)))
      yield* gives(store.charge(randomUUID(), [limited], amount(10, 10, 10)), accepted)
      yield* gives(store.charge(randomUUID(), [limited], amount(1, 1, 1)), refused(0, amount(10, 10, 10)))
      yield* gives(store.charge(randomUUID(), [limited], { ...amount(1, 1, 1), [measure]: 0 }), accepted)
    }
    yield* gives(store.charge(randomUUID(), [account({ tokens: 0 })], amount(0, 1)), refused(0, amount(0)))
  }),

  "a refusal names the first account without room, and charges none": withBudgets(function* (store) {
    const [roomy, tight] = [account(), account({ nanoUsd: 5 })]
    yield* store.charge(randomUUID(), [tight], amount(3, 1))
    const id = randomUUID()
    const accounts = [roomy, tight, ...times(6, () => account({ nanoUsd: 1 }))]
    yield* gives(store.charge(id, accounts, amount(3)), refused(1, amount(3, 1)))
    yield* store.correct(id, amount(9))
    yield* gives(store.read(roomy), amount(0))
    yield* gives(store.charge(id, [roomy, { ...tight, limit: { nanoUsd: 6 } }], amount(3)), accepted)
    yield* gives(store.read(tight), amount(6, 1))
  }),

  "a repeated charge is accepted and adds nothing, even when full or corrected": withBudgets(function* (store) {
    const full = account({ nanoUsd: 5 })
    const id = randomUUID()
    const charge = store.charge(id, [full], amount(5))
    yield* gives(
      Effect.all(
        times(6, () => charge),
        { concurrency: 6 }
      ),
      times(6, () => accepted)
    )
    yield* gives(store.read(full), amount(5))
    yield* store.correct(id, amount(2))
    yield* gives(charge, accepted)
    yield* gives(store.read(full), amount(2))
  }),

  "a correction replaces the amount, past any limit, and can be repeated": withBudgets(function* (store) {
    const [user, team] = [account({ nanoUsd: 10 }), account()]
    const id = randomUUID()
    yield* store.charge(randomUUID(), [team], amount(100, 100, 1))
    yield* store.charge(id, [user, team], amount(8, 50, 1))
    yield* Effect.all(
      times(4, () => store.correct(id, amount(30, 20, 1))),
      { concurrency: 4 }
    )
    yield* store.correct(randomUUID(), amount(1000))
    yield* gives(store.read(user), amount(30, 20, 1))
    yield* gives(store.read(team), amount(130, 120, 2))
    yield* gives(store.charge(randomUUID(), [user], amount(0, 1)), accepted)
    yield* store.correct(id, amount(0))
    yield* gives(store.read(user), amount(0, 1))
  }),

  "concurrent charges never pass a limit, in whatever order they name accounts": withBudgets(function* (store) {
    const accounts = [account({ modelCalls: 10 }), account(), account({ modelCalls: 15 })]
    const spend = Effect.fnUntraced(function* (index: number) {
      const id = randomUUID()
      const { _tag } = yield* store.charge(id, index % 2 ? accounts : accounts.toReversed(), amount(9, 9, 1))
      yield* store.correct(id, amount(2, 3, 1))
      return _tag
    })
    const outcomes = yield* Effect.all(times(40, spend), { concurrency: "unbounded" })
    assert.equal(outcomes.filter((tag) => tag === "Accepted").length, 10)
    for (const charged of accounts) yield* gives(store.read(charged), amount(20, 30, 10))
  }),

  "amounts are exact up to the largest safe integer": withBudgets(function* (store) {
    const most = Number.MAX_SAFE_INTEGER
    const large = account(amount(most, most, most))
    const id = randomUUID()
    yield* gives(store.charge(id, [large], amount(most - 1, most - 2, most - 3)), accepted)
    yield* gives(store.charge(randomUUID(), [large], amount(1, 1, 1)), accepted)
    yield* gives(store.charge(randomUUID(), [large], amount(1)), refused(0, amount(most, most - 1, most - 2)))
    yield* store.correct(id, amount(most - 4, 2, most - 1))
    yield* gives(store.read(large), amount(most - 3, 3, most))
  }),

  "any string is a key or a period, and no two are confused": withBudgets(function* (store) {
    const own = randomUUID()
    const accounts = [
      ...oddStrings.flatMap((odd) => [
        { key: own, period: odd },
        { key: odd, period: own }
      ]),
      { key: `${own}:a`, period: "b" },
      { key: own, period: "a:b" }
    ]
    for (const [index, odd] of accounts.entries()) {
      yield* store.charge(randomUUID(), [{ ...odd, limit: {} }], amount(index + 1))
    }
    for (const [index, odd] of accounts.entries()) yield* gives(store.read(odd), amount(index + 1))
  }),

  "one charge is picked to warn about an account, and stays picked": withBudgets(function* (store) {
    const watched = account()
    const ids = times(8, () => randomUUID())
    const ask = Effect.forEach(ids, (id) => store.warn(watched, id), { concurrency: 8 })
    const answers = yield* ask
    assert.equal(answers.filter(Boolean).length, 1)
    yield* store.charge(randomUUID(), [watched], amount(4))
    yield* gives(ask, answers)
    yield* gives(store.read(watched), amount(4))
    yield* gives(store.warn({ ...watched, period: "next" }, randomUUID()), true)
  })
}
