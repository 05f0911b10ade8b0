import { Metrics, type Worker } from "@effect-swarm/core"
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Monitor from "../drivers/Monitor.ts"
import * as Server from "../drivers/Server.ts"
import * as Flags from "../flags/Flags.ts"
import * as Values from "../flags/Values.ts"
import * as Modules from "../modules/Modules.ts"
import { refuse } from "../terminal/CommandError.ts"

const flags = {
  ...Server.flags,
  modules: Args.atLeast(Flags.module, 1),
  cluster: Flags.cluster,
  capacity: Flags.count("capacity", "The most runs to drive at once for each module. Defaults to 20."),
  perScope: Flags.count("per-scope", "The most of those that one scope may have. Defaults to all."),
  port: Flags.port("Serve /health and /metrics on this port, or with 0 on a free one."),
  host: Flags.text("host", "ADDRESS", "Where --port listens. Defaults to 127.0.0.1."),
  statusInterval: Flags.text(
    "status-interval",
    "TIME",
    "How often to read the fleet's status for /metrics, or 0 for never. Defaults to 10s."
  )
}

export const command = Command.make("worker", flags, (input) =>
  Effect.gen(function* () {
    const { host, port } = input
    const interval = yield* Values.duration("status-interval", input.statusInterval)
    if (port === undefined && (host ?? interval) !== undefined)
      return yield* refuse("--host and --status-interval are for --port. Add that.")
    const modules = yield* Effect.forEach(input.modules, Modules.load)
    const healths: Array<Effect.Effect<Worker.Health>> = []
    // Opened first, so that a port that is taken stops it before any claim, and so that it answers during the drain.
    const url =
      port === undefined ? undefined : yield* Monitor.serve(Monitor.healthOf(healths, modules.length), port, host)
    const workers = Server.workersFor(input, modules, ({ health }) => healths.push(health))
    const metrics = url === undefined || interval === 0 ? [] : [Metrics.layer({ interval })]
    yield* Server.serve(input, [...workers, ...metrics], Server.ready(input, "Working on", modules, url))
  }).pipe(Effect.scoped)
)
