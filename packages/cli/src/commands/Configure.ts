import { Colony } from "@effect-swarm/colony"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as ColonySettings from "../flags/ColonySettings.ts"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as StoredRuns from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  ...Requests.flags,
  ...ColonySettings.flags,
  tiers: Flags.text(
    "tiers",
    "JSON",
    'Models of the pool by tier, such as {"heavy":"NAME"}. null is the default model.'
  ),
  tierWeights: Flags.text("tier-weights", "JSON", 'The odds of each tier for a spawn that names none: {"light":3}.')
}

export const change = (input: Requests.Input, settings: Colony.Settings, text: string) =>
  Effect.gen(function* () {
    const key = yield* RunId.required(input)
    const request = yield* ColonySettings.requestFor(settings)
    yield* Requests.send(input, key, text, (runs) =>
      Effect.zipRight(StoredRuns.requireColony(key), runs.request(key, request, { by: input.by }))
    )
  })

export const command = Command.make("configure", flags, (input) =>
  Effect.gen(function* () {
    const changes = yield* ColonySettings.read(input)
    if (Object.values(changes).some((value) => value !== undefined)) {
      return yield* change(input, changes, "The colony has the new settings.")
    }
    const key = yield* RunId.required(input)
    const { settings } = yield* StoredRuns.withRuns(input, (runs) =>
      Effect.zipRight(StoredRuns.requireColony(key), Colony.snapshot(runs, key))
    )
    yield* Screen.report(input.json, settings, ColonySettings.describe(settings))
  })
)
