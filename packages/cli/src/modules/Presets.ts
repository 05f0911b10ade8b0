import { Colony } from "@effect-swarm/colony"
import type { Dashboard } from "@effect-swarm/dashboard"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Exports from "./Exports.ts"
import { definitionOf, type Module, nameOf } from "./Modules.ts"

/** The dashboard waits for its presets before it listens. */
const patience = "1 second"

/** What `run` would start with no arguments. A module that can't say, or not soon, has none. */
export const of = (module: Module): Effect.Effect<Dashboard.Preset | undefined> =>
  Effect.gen(function* () {
    const { context, goal, tasks } = yield* Exports.startOf(module, [])
    return Colony.isColony(yield* definitionOf(module)) ? { goal, context } : { tasks, context }
  }).pipe(Effect.disconnect, Effect.timeout(patience), Effect.sandbox, Effect.option, Effect.map(Option.getOrUndefined))

/** By the name of each module's definition. Of two versions of one, neither's tasks are sure to fit the other. */
export const byName = (modules: ReadonlyArray<Module>): Effect.Effect<Record<string, Dashboard.Preset>> => {
  const all = [...new Set(modules.flatMap(({ definitions }) => definitions))]
  const entryOf = Effect.fnUntraced(function* (module: Module) {
    const [name] = module.definitions.map(nameOf)
    if (all.filter((definition) => nameOf(definition) === name).length > 1) return []
    const preset = yield* of(module)
    return preset && name !== undefined ? [[name, preset] as const] : []
  })
  return Effect.map(Effect.forEach(modules, entryOf, { concurrency: "unbounded" }), (entries) =>
    Object.fromEntries(entries.flat())
  )
}
