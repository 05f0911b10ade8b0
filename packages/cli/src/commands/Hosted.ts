import type { Colony } from "@effect-swarm/colony"
import type { RunKey, Runs, Swarm, SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CommandError } from "../CommandError.ts"
import { drive, type DriveOptions } from "../Driving.ts"
import type { Settings } from "../Flags.ts"
import * as Hosting from "../Hosting.ts"
import * as ModelChoice from "../ModelChoice.ts"
import * as Modules from "../Modules.ts"
import type * as Stores from "../Stores.ts"
import { refuse } from "./Common.ts"

/** A module's definition, with its services built. */
export interface Host {
  readonly swarm: Swarm.Swarm
  readonly colony: Colony.Colony | undefined
  readonly definition: Swarm.Any
  /** Drives the run that `start` starts or resumes, and reports on it. The commands that it advises name `model`. */
  readonly drive: (key: RunKey, start: Start, model?: string) => Effect.Effect<void, Error>
  /** Sends the answers, if there are any, and resumes a stored run or follows its driver. */
  readonly resume: (key: RunKey, answers?: Runs.Answers & Pick<Runs.RequestOptions, "by">) => Start
}

type Start = DriveOptions<unknown, Error>["start"]

/** Refuses to go on with the module's own model where the run was started with another. */
export const keepModel = (settings: Settings, head: SwarmStore.RunHead): Effect.Effect<void, CommandError> => {
  const model = ModelChoice.of(head)
  if (model === undefined || (settings.model !== undefined && !settings.cluster)) return Effect.void
  const remedy = `Give ${settings.cluster ? "it again, without --cluster" : "it again, or another to change it"}.`
  return refuse(`Run "${head.runId}" was started with --model ${model}. ${remedy}`)
}

export const withHost = (
  settings: Settings,
  module: Modules.Module,
  open: Stores.Open,
  use: (host: Host) => Effect.Effect<void, Error, SwarmStore.SwarmStore>
): Effect.Effect<void, unknown> =>
  Effect.flatMap(Modules.definitionOf(module), (given) =>
    Effect.gen(function* () {
      const built = yield* Layer.build(Hosting.layer(settings, { ...module, definitions: [given] }))
      const tag: Context.Tag<any, any> = given
      const context = Context.add(yield* Effect.context<SwarmStore.SwarmStore>(), tag, Context.unsafeGet(built, tag))
      const definition = Modules.swarmOf(given)
      const swarm: Swarm.Swarm = Context.unsafeGet(built, definition)
      const colony: Colony.Colony | undefined = Modules.isColony(given) ? Context.unsafeGet(built, given) : undefined
      const options = { ...settings, module: module.path, definition: given, report: Modules.reportOf(module) }
      yield* use({
        swarm,
        colony,
        definition,
        drive: (key, start, model = settings.model) =>
          Effect.provide(drive({ ...options, ...key, start, model }), context),
        resume: (key, answers) => (colony ?? swarm).resume({ ...key, ...answers, ifHeld: "standBy" })
      })
    }).pipe(Effect.scoped, Effect.provide(Hosting.base(settings, open)))
  )
