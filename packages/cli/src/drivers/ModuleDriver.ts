import { Colony } from "@effect-swarm/colony"
import type { RunKey, Runs, Swarm, SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Settings } from "../flags/Flags.ts"
import * as Exports from "../modules/Exports.ts"
import * as Modules from "../modules/Modules.ts"
import * as Presets from "../modules/Presets.ts"
import * as Services from "../modules/Services.ts"
import * as Cluster from "../stores/Cluster.ts"
import type * as Stores from "../stores/Stores.ts"
import { drive, type DriveOptions } from "./Driver.ts"

/** A module's definition, with its services built. */
export interface ModuleDriver {
  readonly swarm: Swarm.Swarm
  readonly colony: Colony.Colony | undefined
  readonly definition: Swarm.Any
  /** Drives the run that `start` starts or resumes, and reports on it. The commands that it advises name `model`. */
  readonly drive: (key: RunKey, start: Start, model?: string) => Effect.Effect<void, Error>
  /** Sends the answers, if there are any, and resumes a stored run or follows its driver. */
  readonly resume: (key: RunKey, answers?: Runs.Answers & Pick<Runs.RequestOptions, "by">) => Start
}

type Start = DriveOptions<unknown, Error>["start"]

/** Builds a module's definition on the store, for as long as `body` runs. */
export const use = (
  settings: Settings,
  module: Modules.Module,
  open: Stores.Open,
  body: (driver: ModuleDriver) => Effect.Effect<void, Error, SwarmStore.SwarmStore>
): Effect.Effect<void, unknown> =>
  Effect.flatMap(Modules.definitionOf(module), (given) =>
    Effect.gen(function* () {
      const built = yield* Layer.build(Services.forDriver(settings, { ...module, definitions: [given] }))
      const tag: Context.Tag<any, any> = given
      const context = Context.add(yield* Effect.context<SwarmStore.SwarmStore>(), tag, Context.unsafeGet(built, tag))
      const definition = Modules.swarmOf(given)
      const swarm: Swarm.Swarm = Context.unsafeGet(built, definition)
      const colony: Colony.Colony | undefined = Colony.isColony(given) ? Context.unsafeGet(built, given) : undefined
      const preset = settings.view ? yield* Presets.of(module) : undefined
      const options = { ...settings, module: module.path, definition: given, preset, report: Exports.reportOf(module) }
      yield* body({
        swarm,
        colony,
        definition,
        drive: (key, start, model = settings.model) =>
          Effect.provide(drive({ ...options, ...key, start, model }), context),
        resume: (key, answers) => (colony ?? swarm).resume({ ...key, ...answers, ifHeld: "standBy" })
      })
    }).pipe(Effect.scoped, Effect.provide(Cluster.withStore(settings, open)))
  )
