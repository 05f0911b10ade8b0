import { Facet, type Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schema from "effect/Schema"
import { facet } from "../../rules/Facet.ts"
import { Tier } from "../../rules/Schemas.ts"
import { filled, FilterArgs, filterOf, list, maybe, Name, text, verb } from "./Fields.ts"

export const list_models: Tool.Any = verb(
  "Lists the models that agents can run on, with what each is good and bad at, its cost, and whether it is retired.",
  undefined,
  () => ({ _tag: "ListModels" })
)

export const spawn: Tool.Any = Facet.tool(facet, {
  description:
    'Starts another agent, which works beside you and knows only its prompt. Choose the cheapest tier that can do the job: "light" to scan, list and copy, "standard" for everyday work, and "heavy", which is slow and dear, for hard judgement and synthesis. Name a model instead if list_models shows one that suits the work.',
  parameters: Schema.Struct({
    role: filled(200, "What it is, in a few words."),
    prompt: filled(200_000, "All that it must know: the goal, its part, and where to post."),
    name: maybe(Name, "Null for a generated one. The reply gives the name that it got."),
    model: maybe(text(300), "A name from list_models. It wins over the tier."),
    tier: maybe(Tier, "Null to leave the choice to the colony."),
    subscriptions: maybe(list(FilterArgs), "What wakes it, as for subscribe.")
  }),
  execute: ({ model, name, prompt, role, subscriptions, tier }) =>
    Effect.map(Random.next, (dice) => ({
      command: {
        _tag: "Spawn",
        spec: {
          role,
          prompt,
          name: name?.trim() || undefined,
          model: model || undefined,
          tier: tier ?? undefined,
          subscriptions: subscriptions?.map(filterOf)
        },
        dice
      }
    }))
})

export const retire_model: Tool.Any = verb(
  "Stops new agents from being spawned on a model that keeps failing this colony's work. Those on it carry on.",
  Schema.Struct({
    model: text(300),
    reason: maybe(text(1000), "Why, for the other agents."),
    restore: maybe(Schema.Boolean, "True to allow it again.")
  }),
  ({ model, reason, restore }) => ({ _tag: "RetireModel", model, reason: reason ?? "", restore: restore ?? false })
)
