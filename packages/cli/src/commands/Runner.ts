import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Server from "../drivers/Server.ts"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"
import * as Services from "../modules/Services.ts"
import * as Cluster from "../stores/Cluster.ts"

const flags = {
  ...Server.flags,
  module: Flags.module,
  capacity: Flags.count("capacity", "The most attempts to run at once. Defaults to 20."),
  groups: Flags.texts("group", "NAME", "Also take the bindings whose runOn is this."),
  host: Flags.text("host", "ADDRESS", "Where it listens, and drivers connect. Defaults to 127.0.0.1."),
  port: Flags.port("The port that drivers connect to. Defaults to 0, a free one.")
}

export const command = Command.make("runner", flags, (input) =>
  Effect.gen(function* () {
    const { capacity, groups, host, port } = input
    const { database, library } = yield* Cluster.load("A runner", input.store)
    const module = yield* Modules.load(input.module)
    const member = library.runner(Server.swarmsOf(module), { ...database, capacity, groups, host, port })
    yield* Server.serve(
      input,
      [Services.layer(input, module, member)],
      Server.ready(input, "Running the attempts of", [module])
    )
  })
)
