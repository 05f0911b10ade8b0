import { Model, type SwarmStore, TaskRunner } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Settings } from "../flags/Flags.ts"
import { CommandError } from "../terminal/CommandError.ts"
import * as ModelChoice from "./ModelChoice.ts"
import { builtInName, type Definition, misfit, type Module, swarmOf } from "./Modules.ts"

/** What a module's layer gives and needs is known only once it is built. */
const isLayer = (value: unknown): value is Layer.Layer<any, unknown> => Layer.isLayer(value)

const isModel = (value: unknown): value is Model.Model => Predicate.hasProperty(value, "generate")

const needsModel = (definition: Definition) =>
  Object.values(swarmOf(definition).options.agents ?? {}).some((agent) => !agent.model)

const lackOfModel = (path: string) =>
  path === builtInName
    ? new CommandError({ message: "A colony needs a model. Pass --model, such as --model anthropic." })
    : misfit(path, 'has agents but no model. Pass --model, such as --model anthropic, or export a "model".')

const placedIn = (definitions: ReadonlyArray<Definition>) =>
  definitions
    .map((definition) => swarmOf(definition).options)
    .flatMap(({ agents, reducers }) => Object.entries({ ...agents, ...reducers }))
    .find(([, each]) => each.runOn !== undefined)

/** A binding with `runOn` needs the cluster's runners, or one that the module's layer gives. */
const checkRunner = ({ definitions, path }: Module) =>
  Effect.flatMap(Effect.serviceOption(TaskRunner.TaskRunner), (runner) => {
    const [name, binding] = placedIn(definitions) ?? []
    if (Option.isSome(runner) || !binding) return Effect.void
    return misfit(
      path,
      `runs "${name}" on the group "${binding.runOn}". Pass --cluster, or export TaskRunner.layerLocal in its "layer" to run it in this process.`
    )
  })

/** The module's services, with the model that `--model` names, or else its own. A cluster's driver needs no model. */
const servicesOf = ({ definitions, exports, path }: Module, settings: Settings): Layer.Layer<any, unknown> => {
  const modelId = settings.cluster ? undefined : settings.model
  const { layer = Layer.empty, model: own = Layer.empty } = exports
  const model = modelId === undefined ? (isModel(own) ? Model.layer(own) : own) : ModelChoice.layer(modelId)
  if (!isLayer(layer)) return Layer.fail(misfit(path, 'exports a "layer" that is not a Layer.'))
  if (!isLayer(model)) return Layer.fail(misfit(path, 'exports a "model" that is neither a Model nor a Layer.'))
  const check = Effect.flatMap(Effect.serviceOption(Model.Model), (found) =>
    Option.isNone(found) && !settings.cluster && definitions.some(needsModel) ? lackOfModel(path) : Effect.void
  )
  return Layer.provideMerge(Layer.effectDiscard(check), Layer.merge(Layer.provide(layer, model), model))
}

/** The services of a module's definitions, and any `more` that builds on them. */
export const layer = (
  settings: Settings,
  module: Module,
  more: Layer.Layer<never, unknown, any> = Layer.empty
): Layer.Layer<never, unknown, SwarmStore.SwarmStore> =>
  Layer.provide(
    Layer.mergeAll(more, ...module.definitions.map((definition) => definition.layer)),
    servicesOf(module, settings)
  )

/** The same, for a command that drives runs. */
export const forDriver = (settings: Settings, module: Module, more?: Layer.Layer<never, unknown, any>) =>
  layer(settings, module, Layer.provide(more ?? Layer.empty, Layer.effectDiscard(checkRunner(module))))

/** The same for one definition, and for those of the module's others that can work, as its children may need them. */
export const forRun = (settings: Settings, module: Module, definition: Definition) => {
  const others = Effect.gen(function* () {
    const hasModel = settings.cluster || Option.isSome(yield* Effect.serviceOption(Model.Model))
    const hasRunner = Option.isSome(yield* Effect.serviceOption(TaskRunner.TaskRunner))
    const able = module.definitions.filter(
      (each) => each !== definition && (hasModel || !needsModel(each)) && (hasRunner || !placedIn([each]))
    )
    return Layer.mergeAll(Layer.empty, ...able.map((each) => each.layer))
  })
  return forDriver(settings, { ...module, definitions: [definition] }, Layer.unwrapEffect(others))
}
