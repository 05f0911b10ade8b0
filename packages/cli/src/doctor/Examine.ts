import { MemoryStore, Model, Reducer, type Spend, Swarm } from "@effect-swarm/core"
import { type Bill, billOf } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import { CommandError } from "../terminal/CommandError.ts"
import * as Remedies from "../terminal/Remedies.ts"
import { checks, type Trial, type Verdict } from "./Checks.ts"

export interface Finding extends Verdict {
  readonly check: string
}

export const skipped = (detail: string): Verdict => ({ status: "skipped", detail })

const remedies: Readonly<Record<string, string>> = {
  InvalidOutput: "Use a more capable model, or a server that enforces a JSON Schema.",
  StepLimitExceeded: "Use a more capable model.",
  BudgetExceeded: "Give a larger --budget."
}

/** A model's error says its own remedy. */
export const verdictOn = (error: Error): Verdict => {
  const remedy = remedies[error.name]
  if (error.name === "BudgetExceeded")
    return { ...skipped("The budget has no room for it."), ...(remedy && { remedy }) }
  return remedy
    ? { status: "failed", detail: Remedies.explain(error), remedy }
    : { status: "failed", ...Remedies.split(error) }
}

const runChecks = Effect.fnUntraced(function* (trial: Trial, tell: (finding: Finding) => Effect.Effect<void>) {
  let reason: string | undefined
  for (const [check, run] of Object.entries(checks)) {
    if (reason !== undefined) {
      yield* tell({ check, ...skipped(reason) })
      continue
    }
    const outcome = yield* Effect.either(run(trial))
    const verdict = outcome._tag === "Right" ? outcome.right : verdictOn(outcome.left)
    if (check !== "text") {
      yield* tell({ check, ...verdict })
      continue
    }
    // The first call also tries the key, and without a reply to it the others could show nothing.
    if (outcome._tag === "Left" && outcome.left.name === "ModelUnauthorized") {
      reason = "It needs a key that works."
      yield* tell({ check: "key", ...verdict })
      yield* tell({ check, ...skipped(reason) })
      continue
    }
    if (trial.replies.length === 0) reason = "The first call failed."
    yield* tell({
      check: "key",
      ...(reason ? skipped(reason) : { status: "ok", detail: "The provider let the call in." })
    })
    yield* tell({ check, ...verdict })
  }
})

/** Runs the checks as one task under this budget, and gives what they spent. */
export const examine = (
  model: Model.Model,
  budget: Partial<Spend>,
  tell: (finding: Finding) => Effect.Effect<void>
): Effect.Effect<Bill, unknown> => {
  const doctor = Reducer.make({ execute: (_, context) => runChecks({ model, context, replies: [] }, tell) })
  const Doctor = Swarm.define({ name: "doctor", reducers: { doctor } })
  return Effect.gen(function* () {
    const swarm = yield* Doctor
    const run = yield* swarm.run({ scope: "doctor", budget, tasks: [{ id: "doctor", reducer: "doctor" }] })
    const snapshot = yield* run.result
    const error = snapshot.tasks[0]?.error
    if (error) return yield* new CommandError({ message: error.message })
    return billOf([snapshot.run.usage], true)
  }).pipe(Effect.provide(Doctor.layer), Effect.provide(MemoryStore.layer))
}
