import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Arguments from "./client/Arguments.ts"
import { work } from "./client/Worker.ts"
import { hostOf } from "./client/Client.ts"
import { InvalidInput } from "./domain/RunErrors.ts"
import type * as Swarm from "./Swarm.ts"

export interface Options {
  /** The most runs that the worker drives at once. Defaults to 20. */
  readonly capacity?: number | undefined
}

/**
 * Claims the due runs of these definitions and drives them: enqueued ones, those whose driver died, and those woken by
 * a timer or a request. Closing the layer drains them, so under `NodeRuntime.runMain` SIGTERM does.
 */
export const layer = <D extends Swarm.Any>(
  definitions: D | ReadonlyArray<D>,
  options: Options = {}
): Layer.Layer<never, InvalidInput, Layer.Layer.Context<D["layer"]>> => {
  const all: ReadonlyArray<Swarm.Any> = [definitions].flat()
  const worker = Effect.gen(function* () {
    const { capacity } = yield* Arguments.worker(options)
    if (all.length === 0) return yield* new InvalidInput({ message: "A worker needs at least one definition." })
    yield* work(yield* Effect.forEach(all, (definition) => Effect.flatMap(definition, hostOf)), capacity)
  })
  return all.reduce((sofar, definition) => Layer.provide(sofar, definition.layer), Layer.scopedDiscard(worker))
}
