import { InvalidInput, Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { type PoolModel, tiers } from "./rules/Schemas.ts"
import { listed, quoted } from "./rules/Text.ts"
import type { ModelChoice, Options } from "./Types.ts"

/** A definition's models. The journal knows them only by name. */
export interface Pool {
  /** Those that agents may choose, and those that only a spec has. */
  readonly byName: ReadonlyMap<string, Model.Model>
  readonly offered: Effect.Effect<ReadonlyArray<PoolModel>>
}

/** A manifest may follow from price data that loads with the first price. A price that fails is for a call to report. */
export const describe = (name: string, model: Model.Model): Effect.Effect<PoolModel> =>
  Effect.map(Effect.exit(Effect.when(Model.priceOf(model, 0), () => model.manifest !== undefined)), () => {
    const { cautions = [], costClass, strengths = [] } = model.manifest ?? {}
    return { name, provider: model.provider, strengths, cautions, costClass }
  })

const isList = (models: Options["models"]): models is ReadonlyArray<Model.Model> => Array.isArray(models)

export const make = ({ members = [], models = [], root, ...options }: Options): Pool => {
  const byName = new Map<string, Model.Model>(isList(models) ? [] : Object.entries(models))
  const add = (model: ModelChoice | null | undefined) => {
    if (!model || typeof model === "string" || [...byName.values()].includes(model)) return
    let name = model.id
    for (let count = 2; byName.has(name); count++) name = `${model.id}#${count}`
    byName.set(name, model)
  }
  for (const model of [...(isList(models) ? models : []), ...tiers.map((tier) => options.tiers?.[tier])]) add(model)
  const offered = Effect.forEach([...byName], ([name, model]) => describe(name, model))
  for (const spec of [root, ...members]) add(spec?.model)
  return { byName, offered }
}

/** Throws `InvalidInput` for a model that the definition lacks, as no other process could carry on with it. */
export const nameOf = ({ byName }: Pool, choice: ModelChoice): string => {
  const entries = [...byName]
  const [name] = entries.find((entry) => entry.includes(choice)) ?? []
  if (name !== undefined) return name
  const asked = quoted(typeof choice === "string" ? choice : choice.id)
  const [namesake] = (typeof choice !== "string" && entries.find(([, { id }]) => id === choice.id)) || []
  if (namesake !== undefined) {
    throw new InvalidInput({
      message: `The colony's definition has another model with the id ${asked}. To use that one, name it as ${quoted(namesake)}. To use this one, add it to \`models\`.`
    })
  }
  throw new InvalidInput({
    message: `The colony's definition has no model ${asked}. Add it to \`models\`, which has: ${listed([...byName.keys()])}. For the default model, name none.`
  })
}
