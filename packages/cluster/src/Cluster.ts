import { type FormatTooNew, InvalidInput, type StoreError, Swarm, TaskRunner } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Runners from "./driver/Runners.ts"
import * as Placement from "./driver/Placement.ts"
import { checkDriver, checkRunner, type Options, type RunnerOptions } from "./Options.ts"
import { serve } from "./runner/Server.ts"

export type { Options, RunnerOptions }

type OpeningError = InvalidInput | StoreError | FormatTooNew

/** Provide it to a definition's layer, or to a worker's, and their attempts run on the cluster's runners. */
export const layer = (options: Options): Layer.Layer<TaskRunner.TaskRunner, OpeningError> =>
  Layer.scoped(TaskRunner.TaskRunner, Effect.map(Effect.flatMap(checkDriver(options), Runners.make), Placement.make))

/**
 * Joins the cluster, and runs the attempts of these definitions that drivers place here. It requires what their layers
 * do. Closing the layer drains it, so under `NodeRuntime.runMain` SIGTERM does.
 */
export const runner = <D extends Swarm.Any>(
  definitions: D | ReadonlyArray<D>,
  options: RunnerOptions
): Layer.Layer<never, OpeningError, Layer.Layer.Context<D["layer"]>> => {
  const all: ReadonlyArray<Swarm.Any> = [definitions].flat()
  if (!all.every(Swarm.isDefinition)) {
    const message = "A runner takes what Swarm.define gives. For a colony, give its `definition`."
    return Layer.fail(new InvalidInput({ message }))
  }
  const server = Effect.gen(function* () {
    const settings = yield* checkRunner(options)
    if (all.length === 0) return yield* new InvalidInput({ message: "A runner needs at least one definition." })
    yield* serve(yield* Effect.forEach(all, TaskRunner.host), settings)
  })
  return all.reduce((sofar, definition) => Layer.provide(sofar, definition.layer), Layer.scopedDiscard(server))
}
