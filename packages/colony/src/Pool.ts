import { InvalidInput, type Model } from "@effect-swarm/core"
import { type PoolModel, tiers } from "./rules/Schemas.ts"
import { listed, quoted } from "./rules/Text.ts"
import type { ModelChoice, Options } from "./Types.ts"

/** A definition's models. The journal knows them only by name. */
export interface Pool {
  /** Those that agents may choose, and those that only a spec has. */
  readonly byName: ReadonlyMap<string, Model.Model>
  readonly offered: ReadonlyArray<PoolModel>
}

export const describe = (name: string, { manifest, provider }: Model.Model): PoolModel => ({
  name,
  provider,
  strengths: manifest?.strengths ?? [],
  cautions: manifest?.cautions ?? [],
  costClass: manifest?.costClass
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
  const offered = Array.from(byName, ([name, model]) => describe(name, model))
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
