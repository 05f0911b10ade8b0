import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Health, work, type Worker as Service, type WorkerOptions } from "./client/Worker.ts"
import { InvalidInput } from "./domain/RunErrors.ts"
import * as Swarm from "./Swarm.ts"

export type { Health, WorkerOptions as Options }

export interface Worker extends Service {}

/** The running worker, for a health check. */
export const Worker = Context.GenericTag<Worker>("@effect-swarm/core/Worker")

/**
 * Claims the due runs of these definitions and drives them: enqueued ones, those whose driver died, and those woken by
 * a timer or a request. Closing the layer drains them, so under `NodeRuntime.runMain` SIGTERM does.
 */
export const layer = <D extends Swarm.Any>(
  definitions: D | ReadonlyArray<D>,
  options?: WorkerOptions
): Layer.Layer<Worker, InvalidInput, Layer.Layer.Context<D["layer"]>> => {
  const all: ReadonlyArray<Swarm.Any> = [definitions].flat()
  if (!all.every(Swarm.isDefinition)) {
    const message = "A worker takes what Swarm.define gives. For a colony, give its `definition`."
    return Layer.fail(new InvalidInput({ message }))
  }
  const swarms = Effect.forEach(all, (definition) =>
    Effect.map(definition, (swarm) => ({ options: definition.options, swarm }))
  )
  const worker = Layer.scoped(
    Worker,
    Effect.flatMap(swarms, (each) => work(each, options))
  )
  return all.reduce((sofar, definition) => Layer.provide(sofar, definition.layer), worker)
}
