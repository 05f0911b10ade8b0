import { type Facet, InvalidInput, Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { describe, type Pool } from "../Pool.ts"
import type { Completion, NextStep } from "../rules/Commands.ts"
import { facet } from "../rules/Facet.ts"
import { quoted } from "../rules/Text.ts"
import { digestOf } from "./Cards.ts"
import { instructionsOf } from "./Prompts.ts"

/** A member's attempt. It does as the facet says, until a decision sets its task aside or completes it. */
export const memberLoop = (pool: Pool, protocol: string, needsOutput: boolean) =>
  Effect.fnUntraced(function* (steps: Facet.Steps): Effect.fn.Return<never, unknown> {
    const fallback = Option.getOrUndefined(yield* Effect.serviceOption(Model.Model))
    const defaultModel = fallback && (yield* describe(fallback.id, fallback))
    let completion: Completion | undefined

    const step = Effect.gen(function* () {
      const answer = yield* steps.settle
      const next = yield* steps.ask<NextStep>(facet, { _tag: "Turn", answer, defaultModel, completion, needsOutput })
      if (next._tag === "Leave") [completion] = yield* steps.bodies<Completion>([next.completion])
      if (next._tag === "Read")
        yield* steps.ask(facet, { _tag: "Look", upTo: next.news.upTo, digest: yield* digestOf(steps, next.news) })
      if (next._tag !== "Go") return
      const { appendix, model: name, role } = next
      const model =
        name === undefined ? fallback : (pool.byName.get(name) ?? (name === fallback?.id ? fallback : undefined))
      if (!model && name !== undefined) {
        return yield* new InvalidInput({
          message: `The agent runs on the model ${quoted(name)}, which the colony's definition no longer has. Put it back in \`models\`, and rerun.`
        })
      }
      yield* steps.reply({ instructions: instructionsOf(protocol, appendix, steps.taskId, role), model })
    })

    // The facet learns of a refusal from the journal.
    const absorb = (error: unknown) =>
      Predicate.isTagged(error, "ModelRefusal")
        ? Effect.void
        : Predicate.isTagged(error, "BudgetExceeded")
          ? steps.ask(facet, { _tag: "OutOfBudget" })
          : Effect.fail(error)
    while (true) yield* Effect.catchAll(step, absorb)
  })
