import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Server from "../drivers/Server.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"

const flags = {
  ...Server.flags,
  modules: Args.atLeast(Flags.module, 1),
  cluster: Flags.cluster,
  capacity: Flags.count("capacity", "The most runs to drive at once for each module. Defaults to 20.")
}

export const command = Command.make("worker", flags, (input) =>
  Effect.flatMap(Effect.forEach(input.modules, Modules.load), (modules) =>
    Server.serve(input, Server.workersFor(input, modules), Server.ready(input, "Working on", modules))
  )
)
