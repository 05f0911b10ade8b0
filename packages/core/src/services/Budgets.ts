import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { RunKey } from "../domain/Run.ts"
import { InvalidInput, type StoreError } from "../domain/RunErrors.ts"
import { type Amount, measures, nothing } from "../domain/Usage.ts"
import { type Account, BudgetStore, type LimitedAccount } from "../ports/BudgetStore.ts"
import { rideOut } from "./Outages.ts"

/** One call of a model, or of a tool that has a `cost`. Money is in billionths of a dollar. */
export interface Charge extends RunKey {
  readonly id: string
  readonly taskId: string
  readonly model?: string
  readonly tool?: string
  readonly estimate: Amount
  /** The shared budgets that it counts toward, which may be none. */
  readonly accounts: ReadonlyArray<LimitedAccount & { readonly warnAt?: number | undefined }>
}

export interface Settled extends Charge {
  /** The same if a call is settled again, as after a crash. */
  readonly callId: string
  readonly cost: Amount
  /** Whether the real cost never became known, so that `cost` is the estimate. */
  readonly isEstimate: boolean
}

/** An account, and what it has used. */
export interface Balance extends LimitedAccount {
  readonly used: Amount
}

/** Sees every call that costs something, and keeps the budgets that outlive a run. A run's own are in its journal. */
export interface Budgets {
  /** Comes before a call is journaled. It gives the account that has no room for it, if there is one. */
  readonly reserve: (charge: Charge) => Effect.Effect<Balance | undefined, StoreError>
  /** Takes back the charge of a call that the run did not admit. */
  readonly release: (charge: Charge) => Effect.Effect<void, StoreError>
  /** Comes before a call's result is journaled. It gives the accounts that this call has to warn about. */
  readonly settle: (charge: Settled) => Effect.Effect<ReadonlyArray<Balance>, StoreError>
  /** What each account has used. It is `InvalidInput`, even for none, where no shared budget can be kept. */
  readonly read: (accounts: ReadonlyArray<Account>) => Effect.Effect<ReadonlyArray<Amount>, StoreError | InvalidInput>
}

export const Budgets = Context.GenericTag<Budgets>("@effect-swarm/core/Budgets")

const unshared: Budgets = {
  reserve: () => Effect.succeed(undefined),
  release: () => Effect.void,
  settle: () => Effect.succeed([]),
  read: () =>
    new InvalidInput({
      message: "Shared budgets need a BudgetStore, and there is none. Provide the one that they are charged to."
    })
}

const on = (store: BudgetStore): Budgets => {
  const correct = ({ accounts, id }: Charge, actual: Amount) =>
    accounts.length === 0 ? Effect.void : rideOut(() => store.correct(id, actual))

  const settle = Effect.fnUntraced(function* (charge: Settled) {
    if (charge.cost !== charge.estimate) yield* correct(charge, charge.cost)
    const warnings: Array<Balance> = []
    for (const { warnAt, ...account } of charge.accounts) {
      if (warnAt === undefined) continue
      const used = yield* rideOut(() => store.read(account))
      const isNear = measures.some((measure) => used[measure] >= (account.limit[measure] ?? Infinity) * warnAt)
      if (isNear && (yield* rideOut(() => store.warn(account, charge.id)))) warnings.push({ ...account, used })
    }
    return warnings
  })

  return {
    reserve: ({ accounts, estimate, id }) =>
      accounts.length === 0
        ? Effect.succeed(undefined)
        : Effect.map(
            rideOut(() => store.charge(id, accounts, estimate)),
            (charged) =>
              charged._tag === "Accepted"
                ? undefined
                : { key: "", period: "", limit: {}, ...accounts[charged.index], used: charged.used }
          ),
    release: (charge) => correct(charge, nothing),
    settle: (charge) => (charge.accounts.length === 0 ? Effect.succeed([]) : settle(charge)),
    read: (accounts) => Effect.forEach(accounts, (account) => rideOut(() => store.read(account)))
  }
}

/** Keeps shared budgets in the `BudgetStore`, which only runs that have some need. */
export const layer: Layer.Layer<Budgets> = Layer.effect(
  Budgets,
  Effect.map(Effect.serviceOption(BudgetStore), Option.match({ onNone: () => unshared, onSome: on }))
)
