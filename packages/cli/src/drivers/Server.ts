import { type SwarmStore, Worker } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Flags from "../flags/Flags.ts"
import * as Modules from "../modules/Modules.ts"
import * as Services from "../modules/Services.ts"
import * as Cluster from "../stores/Cluster.ts"
import * as Stores from "../stores/Stores.ts"
import * as Screen from "../terminal/Screen.ts"

/** The flags that `dashboard`, `worker` and `runner` share. */
export const flags = { store: Flags.store, model: Flags.model, json: Flags.json }

export const swarmsOf = ({ definitions }: Modules.Module) => definitions.map(Modules.swarmOf)

/** Builds the layers, announces the server, and waits for a signal, which is how a server is meant to end. */
export const serve = (
  input: Flags.Settings,
  layers: ReadonlyArray<Layer.Layer<never, unknown, SwarmStore.SwarmStore>>,
  announce: Effect.Effect<void, Error, any>
): Effect.Effect<void, unknown> => {
  const stopping = Effect.suspend(() => {
    process.exitCode = 0
    return layers.length > 0 ? Screen.note("Stopping once the work in flight is stored.") : Effect.void
  })
  const services: Layer.Layer<any, unknown> = Layer.provideMerge(
    Layer.mergeAll(Layer.empty, ...layers),
    layers.length > 0
      ? Layer.tap(Cluster.withStore(input, Stores.layer), (store) => Effect.provide(Stores.checkWritable, store))
      : Cluster.withStore(input, Stores.existing)
  )
  return Effect.zipRight(announce, Effect.never).pipe(
    Effect.onInterrupt(() => stopping),
    Effect.scoped,
    Effect.provide(services)
  )
}

/** `url` is where it gives its health and its metrics. */
export const ready = (
  { json }: Flags.Settings,
  doing: string,
  modules: ReadonlyArray<Modules.Module>,
  url?: string
) => {
  const definitions = modules.flatMap(swarmsOf).map(({ options: { name, version = "1" } }) => ({ name, version }))
  const names = definitions.map(({ name, version }) => `${name} (version ${version})`).join(", ")
  return Screen.report(json, { definitions, ...(url && { url }) }, [
    Screen.oneLine(`${doing} ${names}. Ctrl-C stops.`),
    ...(url ? [`It serves ${url}/health and ${url}/metrics`] : [])
  ])
}

export const workersFor = (
  input: Flags.Settings & Worker.Options,
  modules: ReadonlyArray<Modules.Module>,
  onStart?: (worker: Worker.Worker) => void
) =>
  modules.map((module) => {
    const worker = Worker.layer(swarmsOf(module), { capacity: input.capacity, perScope: input.perScope })
    const told = Layer.tap(worker, (built) => Effect.sync(() => onStart?.(Context.get(built, Worker.Worker))))
    return Services.forDriver(input, module, told)
  })
