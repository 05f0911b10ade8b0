import { type RunKey, type Runs, type Swarm, type SwarmStore, Worker } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Advice from "../Advice.ts"
import { drive } from "../Driving.ts"
import { defaultScope, type Settings } from "../Flags.ts"
import * as Modules from "../Modules.ts"
import * as Screen from "../Screen.ts"
import * as Stores from "../Stores.ts"
import { givenKey, parseJson, refuse, type RunInput } from "./common.ts"

interface ModuleInput extends Settings {
  readonly module: string
}

const withSwarm = <E>(
  { model, store }: Settings,
  module: Modules.Module,
  use: (swarm: Swarm.Swarm) => Effect.Effect<void, E, SwarmStore.SwarmStore>
) =>
  Effect.flatMap(Modules.definitionOf(module), (definition) => {
    const services = Modules.servicesOf({ ...module, definitions: [definition] }, model)
    return Effect.flatMap(definition, use).pipe(
      Effect.provide(Layer.provideMerge(definition.layer, services)),
      Effect.provide(Stores.layer(store))
    )
  })

export const run = (input: ModuleInput & { readonly runId: string | undefined; readonly args: Array<string> }) =>
  Effect.gen(function* () {
    const module = yield* Modules.load(input.module)
    const first = yield* Modules.startOf(module, input.args)
    const key = { scope: input.scope ?? defaultScope, runId: input.runId ?? crypto.randomUUID().slice(-12) }
    const taken = `A run named "${key.runId}" already exists. Choose another id, or carry on with it:\n  ${Advice.resume(input, key)}`
    yield* withSwarm(input, module, (swarm) => {
      const start = Effect.catchTag(swarm.run({ ...key, ...first }), "RunExists", () => refuse(taken))
      return drive({ ...input, ...key, start, report: Modules.reportOf(module) })
    })
  })

const onlyUnfinished = (swarm: Swarm.Swarm, scope = defaultScope) =>
  Effect.gen(function* () {
    const pages = yield* Effect.forEach(["running", "suspended"] as const, (status) =>
      swarm.list({ scope, status, limit: 5 })
    )
    const ids = pages.flatMap(({ items }) => items.map(({ runId }) => runId))
    const [runId, another] = ids
    if (runId !== undefined && another === undefined) return { scope, runId }
    return yield* refuse(
      runId === undefined
        ? `The definition has no unfinished run in the scope "${scope}". Check --store and --scope, or use "run".`
        : `Give the id of the run to resume. Several are unfinished, such as: ${ids.join(", ")}`
    )
  })

/** Sends the answers, if there are any, and drives the run on with the module's definition. */
export const carryOn = (
  input: ModuleInput & { readonly by: string | undefined },
  given: RunKey | undefined,
  answers: Runs.Answers
) =>
  Effect.flatMap(Modules.load(input.module), (module) =>
    withSwarm(input, module, (swarm) =>
      Effect.gen(function* () {
        const key = given ?? (yield* onlyUnfinished(swarm, input.scope))
        const start = swarm.resume({ ...key, ...answers, by: input.by, ifHeld: "standBy" })
        yield* drive<unknown, Error, unknown>({ ...input, ...key, start, report: Modules.reportOf(module) })
      })
    )
  )

export const resume = (
  input: ModuleInput & RunInput & { readonly by: string | undefined; readonly raiseBudget: string | undefined }
) =>
  Effect.gen(function* () {
    const raiseBudget =
      input.raiseBudget === undefined ? undefined : yield* parseJson("raise-budget", input.raiseBudget)
    yield* carryOn(input, yield* givenKey(input), { raiseBudget })
  })

export const worker = (input: Settings & { readonly modules: Array<string>; readonly capacity: number | undefined }) =>
  Effect.gen(function* () {
    const modules = yield* Effect.forEach(input.modules, Modules.load)
    const definitions = modules.flatMap((module) =>
      module.definitions.map(({ options: { name, version = "1" } }) => ({ name, version }))
    )
    const names = definitions.map(({ name, version }) => `${name} (version ${version})`).join(", ")
    const workers = modules.map((module) =>
      Layer.provide(
        Worker.layer(module.definitions, { capacity: input.capacity }),
        Modules.servicesOf(module, input.model)
      )
    )
    const stopping = Effect.suspend(() => {
      // A signal is how a worker is meant to end.
      process.exitCode = 0
      return Screen.note("Stopping once the work in flight is stored.")
    })
    yield* Screen.report(input.json, { definitions }, [Screen.oneLine(`Working on ${names}. Ctrl-C stops.`)]).pipe(
      Effect.zipRight(Effect.never),
      Effect.onInterrupt(() => stopping),
      Effect.provide(Layer.mergeAll(Layer.empty, ...workers)),
      Effect.provide(Stores.layer(input.store))
    )
  })
