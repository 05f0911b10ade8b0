import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import { cluster, count, json, model, port, store, text } from "../Flags.ts"
import { handledBy, module } from "./Common.ts"

const make = handledBy(() => import("../commands/Serving.ts"))

const server = { store, model, json }

export const serving = [
  make(
    "dashboard",
    { ...server, modules: Args.repeated(module), cluster, port: port("The port. Defaults to 0, a free one.") },
    (_) => _.dashboard
  ),
  make(
    "worker",
    {
      ...server,
      modules: Args.atLeast(module, 1),
      cluster,
      capacity: count("capacity", "The most runs to drive at once for each module. Defaults to 20.")
    },
    (_) => _.worker
  ),
  make(
    "runner",
    {
      ...server,
      module,
      capacity: count("capacity", "The most attempts to run at once. Defaults to 20."),
      groups: Options.text("group").pipe(
        Options.withPseudoName("NAME"),
        Options.withDescription("Also take the bindings whose runOn is this. It may be repeated."),
        Options.repeated,
        Options.withDefault([])
      ),
      host: text("host", "ADDRESS", "Where it listens, and drivers connect. Defaults to 127.0.0.1."),
      port: port("The port that drivers connect to. Defaults to 0, a free one.")
    },
    (_) => _.runner
  )
] as const
