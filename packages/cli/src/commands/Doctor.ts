import { Model, type Spend } from "@effect-swarm/core"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import { checks } from "../doctor/Checks.ts"
import { examine, type Finding, skipped, verdictOn } from "../doctor/Examine.ts"
import * as Flags from "../flags/Flags.ts"
import * as Values from "../flags/Values.ts"
import * as Spending from "../reports/Spending.ts"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  model: Flags.required("model", "PROVIDER:MODEL", "The model to try, such as anthropic:claude-sonnet-4-6."),
  budget: Flags.text(
    "budget",
    "JSON",
    'Where it stops. Defaults to {"usd":0.25,"tokens":40000}, or those tokens without a price.'
  ),
  json: Flags.json
}

const defaultBudget = { usd: 0.25, tokens: 40_000 }

/** A provider that is busy gets two more tries. Any other failure is reported at once. */
const retry = Schedule.exponential("1 second").pipe(
  Schedule.intersect(Schedule.recurs(2)),
  Schedule.whileInput((error: Model.ModelError) => error._tag === "ModelUnavailable")
)

/** There is room for some reasoning, and time for a local server to load its model. */
const options = { maxOutputTokens: 2048, silenceTimeout: "3 minutes", retry } as const

const lineOf = ({ check, detail, remedy, status }: Finding) =>
  Screen.oneLine(`${status.padEnd(9)}${check.padEnd(16)}${detail}${remedy ? ` ${remedy}` : ""}`)

const limitsOf = ({ modelCalls, tokens, usd }: Partial<Spend>) =>
  [
    usd === undefined ? [] : Format.dollars(usd),
    tokens === undefined ? [] : Format.plural(tokens, "token"),
    modelCalls === undefined ? [] : Format.plural(modelCalls, "call")
  ]
    .flat()
    .join(" or ")

export const command = Command.make(
  "doctor",
  flags,
  Effect.fnUntraced(function* ({ budget: flag, json, model: id }) {
    const { Models } = yield* Effect.promise(() => import("@effect-swarm/models"))
    const given: Partial<Spend> | undefined = yield* Values.budget("budget", flag)
    const findings: Array<Finding> = []
    const tell = (finding: Finding) =>
      Effect.suspend(() => {
        findings.push(finding)
        return json ? Effect.void : Screen.print([lineOf(finding)])
      })

    const outcome = yield* Effect.provide(Model.Model, Models.layer(id, options)).pipe(
      Effect.flatMap(
        Effect.fnUntraced(function* (model) {
          const isPriced = (yield* Model.priceOf(model, 0)) !== undefined
          // A usd limit can't be kept without a price, and the tokens then bound the cost.
          const { usd, ...others } = { ...defaultBudget, ...given }
          const budget = isPriced ? { usd, ...others } : others
          yield* Screen.note(Screen.oneLine(`Trying ${model.id}. It stops at ${limitsOf(budget)}.`))
          return { model: model.id, budget, spent: yield* examine(model, budget, tell) }
        })
      ),
      Effect.catchIf(
        (error): error is Error => Predicate.isTagged(error, "ModelUnauthorized"),
        (error) =>
          Effect.forEach(
            [
              { check: "key", ...verdictOn(error) },
              ...Object.keys(checks).map((check) => ({ check, ...skipped("It needs a key that works.") }))
            ],
            tell
          ).pipe(Effect.as({ model: id, spent: Spending.nothing }))
      )
    )

    // A check that the budget stopped has not passed.
    const ok = findings.every(({ status }) => status === "ok" || status === "warning")
    if (!ok) process.exitCode = 1
    yield* Screen.report(json, { ...outcome, ok, checks: findings }, [
      `It spent ${Spending.describe(outcome.spent) || "nothing"}.`
    ])
  })
)
