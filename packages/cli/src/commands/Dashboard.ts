import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Dashboard from "../drivers/Dashboard.ts"
import * as Server from "../drivers/Server.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  ...Server.flags,
  modules: Args.repeated(Flags.module),
  cluster: Flags.cluster,
  port: Flags.port("The port. Defaults to 0, a free one.")
}

export const command = Command.make("dashboard", flags, (input) =>
  Effect.flatMap(Effect.forEach(input.modules, Modules.load), (modules) => {
    const definitions = modules.flatMap((module) => module.definitions)
    const announce = Effect.flatMap(Dashboard.serve(definitions, input.port), (url) =>
      Screen.report(input.json, { url }, [url])
    )
    return Server.serve(input, Server.workersFor(input, modules), announce)
  })
)
