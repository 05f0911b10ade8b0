import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as NewRun from "../drivers/NewRun.ts"
import * as ColonySettings from "../flags/ColonySettings.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"

const flags = { ...NewRun.flags, goal: Flags.word("goal", "What the colony is to do."), ...ColonySettings.flags }

export const command = Command.make("colony", flags, (input) =>
  Effect.flatMap(ColonySettings.read(input), (settings) => NewRun.start(input, Modules.builtIn(settings), [input.goal]))
)
