import type { Colony } from "@effect-swarm/colony"
import type { Swarm } from "@effect-swarm/core"
import type * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Enqueue from "../flags/Enqueue.ts"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Values from "../flags/Values.ts"
import * as Exports from "../modules/Exports.ts"
import type * as Modules from "../modules/Modules.ts"
import * as Advice from "../reports/Advice.ts"
import * as Stores from "../stores/Stores.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"
import * as ModuleDriver from "./ModuleDriver.ts"

/** The flags that `run` and `colony` share. */
export const flags = {
  ...Flags.driving,
  cluster: Flags.cluster,
  ...RunId.flagsOfNew,
  label: Flags.texts("label", "NAME=VALUE", "A label to find the run by. Give it once for each."),
  budget: Flags.text("budget", "JSON", 'Limits for the whole run in usd, tokens or modelCalls, such as {"usd":2}.'),
  ...Enqueue.flags
}

/** Starts a run of a module, and drives it or leaves it to a worker. */
export const start = (
  input: Command.Command.ParseConfig<typeof flags>,
  module: Modules.Module,
  args: ReadonlyArray<string>
) =>
  Effect.gen(function* () {
    const key = RunId.ofNew(input)
    const turn = yield* Enqueue.read(input)
    const { goal, tasks, ...rest } = yield* Exports.startOf(module, args)
    const [budget, labels] = [yield* Values.budget("budget", input.budget), yield* Values.labels(input.label)]
    const options = { ...key, ...rest, budget, labels }
    const resume = Advice.resume({ ...input, module: module.path }, key)
    const taken = () =>
      refuse(`A run named "${key.runId}" already exists. Choose another --run-id, or carry on with it:`, resume)
    yield* ModuleDriver.use(input, module, Stores.layer, undefined, ({ colony, drive, swarm }) => {
      if (turn) {
        const stored: Effect.Effect<unknown, Swarm.StartError> = colony
          ? colony.enqueue(goal, { ...options, ...turn })
          : swarm.enqueue({ ...options, ...turn, tasks })
        const lines = [
          Screen.oneLine(`Run ${key.runId} is stored for a worker. To see where it stands:`),
          `  ${Advice.show(input, key)}`
        ]
        return Effect.zipRight(Effect.catchTag(stored, "RunExists", taken), Screen.report(input.json, key, lines))
      }
      const started: Effect.Effect<Swarm.Handle<unknown> | Colony.Handle, Swarm.StartError> = colony
        ? colony.run(goal, options)
        : swarm.run({ ...options, tasks })
      return drive(key, Effect.catchTag(started, "RunExists", taken))
    })
  })
