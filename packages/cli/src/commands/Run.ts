import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as NewRun from "../drivers/NewRun.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"

const flags = {
  ...NewRun.flags,
  module: Flags.module,
  args: Args.repeated(Flags.anyWord("arg", "Passed to the module's tasks, goal and context, if they are functions."))
}

export const command = Command.make("run", flags, (input) =>
  Effect.flatMap(Modules.load(input.module), (module) => NewRun.start(input, module, input.args))
)
