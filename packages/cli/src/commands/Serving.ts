import { type SwarmStore, Worker } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Settings } from "../Flags.ts"
import * as Hosting from "../Hosting.ts"
import * as Modules from "../Modules.ts"
import * as Screen from "../Screen.ts"
import * as Stores from "../Stores.ts"
import * as Viewing from "../Viewing.ts"

interface ServerInput extends Settings {
  readonly modules: ReadonlyArray<string>
  readonly capacity?: number | undefined
}

const swarmsOf = ({ definitions }: Modules.Module) => definitions.map(Modules.swarmOf)

/** Builds the layers, announces the server, and waits for a signal, which is how a server is meant to end. */
const serve = (
  input: Settings,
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
      ? Layer.tap(Hosting.base(input, Stores.layer), (store) => Effect.provide(Stores.checkWritable, store))
      : Hosting.base(input, Stores.existing)
  )
  return Effect.zipRight(announce, Effect.never).pipe(
    Effect.onInterrupt(() => stopping),
    Effect.scoped,
    Effect.provide(services)
  )
}

const ready = ({ json }: Settings, doing: string, modules: ReadonlyArray<Modules.Module>) => {
  const definitions = modules.flatMap(swarmsOf).map(({ options: { name, version = "1" } }) => ({ name, version }))
  const names = definitions.map(({ name, version }) => `${name} (version ${version})`).join(", ")
  return Screen.report(json, { definitions }, [Screen.oneLine(`${doing} ${names}. Ctrl-C stops.`)])
}

const workersFor = (input: ServerInput, modules: ReadonlyArray<Modules.Module>) =>
  modules.map((module) => Hosting.layer(input, module, Worker.layer(swarmsOf(module), { capacity: input.capacity })))

export const worker = (input: ServerInput) =>
  Effect.flatMap(Effect.forEach(input.modules, Modules.load), (modules) =>
    serve(input, workersFor(input, modules), ready(input, "Working on", modules))
  )

export const dashboard = (input: ServerInput) =>
  Effect.flatMap(Effect.forEach(input.modules, Modules.load), (modules) => {
    const definitions = modules.flatMap((module) => module.definitions)
    const announce = Effect.flatMap(Viewing.serve(definitions, input.port), (url) =>
      Screen.report(input.json, { url }, [url])
    )
    return serve(input, workersFor(input, modules), announce)
  })

interface RunnerInput extends Settings {
  readonly module: string
  readonly capacity: number | undefined
  readonly groups: ReadonlyArray<string>
  readonly host: string | undefined
}

export const runner = (input: RunnerInput) =>
  Effect.gen(function* () {
    const { capacity, groups, host, port } = input
    const { Cluster, database } = yield* Hosting.cluster("A runner", input.store)
    const module = yield* Modules.load(input.module)
    const member = Cluster.runner(swarmsOf(module), { ...database, capacity, groups, host, port })
    yield* serve(input, [Hosting.layer(input, module, member)], ready(input, "Running the attempts of", [module]))
  })
