import { BudgetStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as scripts from "./lua/BudgetScripts.ts"
import { digest } from "./Script.ts"
import type { Server } from "./Server.ts"

const Measures = Schema.Tuple(Schema.NumberFromString, Schema.NumberFromString, Schema.NumberFromString)

/** Nothing if the charge was accepted, or else the account without room and what it had used. */
const Verdict = Schema.Union(Schema.Literal(""), Schema.Tuple(Schema.NumberFromString, Measures))

const toAmount = ([nanoUsd, tokens, modelCalls]: typeof Measures.Type) => ({ nanoUsd, tokens, modelCalls })

const fromAmount = ({ modelCalls, nanoUsd, tokens }: BudgetStore.Amount) => [nanoUsd, tokens, modelCalls]

const accountOf = ({ key, period }: BudgetStore.Account) => ({
  id: digest([key, period]),
  text: JSON.stringify([key, period])
})

export const make = (server: Server): BudgetStore.BudgetStore => ({
  charge: (id, accounts, estimate) =>
    server
      .run(scripts.charge, {
        input: {
          id,
          accounts: accounts.map((account) => ({ ...accountOf(account), limit: account.limit })),
          amount: fromAmount(estimate),
          retention: BudgetStore.chargeRetention
        },
        reply: Verdict
      })
      .pipe(
        Effect.map((verdict) =>
          verdict === "" ? { _tag: "Accepted" } : { _tag: "Refused", index: verdict[0], used: toAmount(verdict[1]) }
        )
      ),

  correct: (id, actual) =>
    server.run(scripts.correct, { input: { id, amount: fromAmount(actual) }, reply: Schema.Void }),

  read: (account) =>
    Effect.map(server.run(scripts.read, { input: { account: accountOf(account) }, reply: Measures }), toAmount),

  warn: (account, id) =>
    server
      .run(scripts.warn, { input: { id, account: accountOf(account) }, reply: Schema.String })
      .pipe(Effect.map((warner) => warner === id))
})
