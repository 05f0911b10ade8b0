import { canonical } from "./Attention.ts"
import type { CommandOf } from "./Commands.ts"
import { nameFrom } from "./Names.ts"
import { type Decision, type Draft, type Member, modelFor, type State } from "./State.ts"
import { type Changes, type PoolModel, type Spec, type Tier, tiers } from "./Schemas.ts"
import { listed, quoted } from "./Text.ts"

export const poolOf = ({ defaultModel, pool }: State): Array<PoolModel> => [
  ...pool.values(),
  ...(defaultModel && !pool.has(defaultModel.name) ? [defaultModel] : [])
]

const noModel = (state: State, name: string) => {
  const names = poolOf(state).map((model) => model.name)
  return names.includes(name) ? undefined : `The pool has no model named ${quoted(name)}. Use one of: ${listed(names)}.`
}

export const listModels = (state: State): Decision => ({
  drafts: [],
  reply: {
    models: poolOf(state).map(({ costClass, ...model }) => ({
      ...model,
      cost_class: costClass,
      tiers: tiers.filter((tier) => state.settings.tiers[tier] === model.name),
      default: model.name === state.defaultModel?.name,
      retired: state.retired.has(model.name),
      retired_because: state.retired.get(model.name)
    }))
  }
})

export const retire = (
  state: State,
  { name: taskId }: Member,
  { model, reason, restore }: CommandOf<"RetireModel">
): Decision =>
  noModel(state, model) ?? {
    drafts:
      state.retired.has(model) === restore
        ? [{ event: { type: restore ? "colony:model.restored" : "colony:model.retired", taskId, model, reason } }]
        : [],
    reply: { model, retired: !restore }
  }

const retirement = (state: State, choice: Pick<Spec, "model" | "tier">) => {
  const name = modelFor(state, choice) ?? state.defaultModel?.name
  if (name === undefined || !state.retired.has(name)) return undefined
  const open = poolOf(state).filter((model) => !state.retired.has(model.name))
  return `The model ${quoted(name)} is retired. Name another as \`model\`: ${listed(open.map((model) => model.name))}.`
}

const draw = (state: State, dice: number): Tier | undefined => {
  const weightOf = (tier: Tier) => (retirement(state, { tier }) ? 0 : (state.settings.tierWeights[tier] ?? 0))
  let left = dice * tiers.reduce((sum, tier) => sum + weightOf(tier), 0)
  return tiers.find((tier) => (left -= weightOf(tier)) < 0)
}

interface Origin {
  readonly parent?: string | undefined
  readonly isRoot?: boolean | undefined
  readonly isFounder: boolean
  readonly drawn?: boolean | undefined
}

/** Only the root decides whether the run is `partial`. */
const spawning = (
  name: string,
  { binding = "member", model, prompt, role, subscriptions = [], tier }: Spec,
  origin: Origin
): Array<Draft> => {
  const task = { agent: binding, replay: "safe", releaseClaims: "onFailure", optional: !origin.isRoot } as const
  const fields = { taskId: name, task, hasBody: true }
  const { parent: parentId } = origin
  return [
    {
      event: {
        type: "colony:agent.spawned",
        taskId: name,
        role,
        model,
        tier,
        subscriptions: subscriptions.map(canonical),
        ...origin
      }
    },
    {
      event:
        parentId === undefined
          ? { type: "task.created", ...fields }
          : { type: "task.spawned", ...fields, parentId, continuation: true, midTask: true },
      body: { prompt }
    }
  ]
}

const tooMany = (most: number) => `The colony may have ${most} agent(s) in all, finished ones included (maxAgents).`

const taken = (name: string) => `An agent is already named ${quoted(name)}. Choose another name, or leave it out.`

/** Adds an agent for a member, or else for the application, whose choices nothing overrides. */
export const spawn = (state: State, parent: Member | undefined, spec: Spec, dice: number): Decision => {
  const { members, settings } = state
  if (members.size >= settings.maxAgents)
    return `${tooMany(settings.maxAgents)} ${parent ? "Do the work yourself, or post it for another." : "Raise maxAgents first."}`
  const given = parent && settings.generatedNames ? undefined : spec.name
  if (given !== undefined && members.has(given)) return taken(given)
  const drawn = parent && spec.model === undefined && spec.tier === undefined ? draw(state, dice) : undefined
  const choice = { model: spec.model, tier: spec.tier ?? drawn }
  const fault =
    (parent && spec.model !== undefined ? noModel(state, spec.model) : undefined) ?? retirement(state, choice)
  if (fault !== undefined) return fault
  const name = given ?? nameFrom((dice * 1e6) % 1, (each) => members.has(each))
  return {
    drafts: spawning(name, { ...spec, ...choice }, { parent: parent?.name, isFounder: false, drawn: drawn && true }),
    reply: { name, tier: choice.tier, model: modelFor(state, choice) ?? state.defaultModel?.name }
  }
}

/** Why a colony cannot start with these agents. */
export const foundersFault = (agents: ReadonlyArray<Spec>, maxAgents: number): string | undefined => {
  if (agents.length > maxAgents) return `${tooMany(maxAgents)} It would start with ${agents.length}.`
  const names = new Set<string>()
  for (const { name } of agents) {
    if (name !== undefined && names.has(name)) return taken(name)
    if (name !== undefined) names.add(name)
  }
  return undefined
}

export const found = (state: State, { agents, dice, goal, pool, settings }: CommandOf<"Found">): Decision => {
  if (state.goal !== undefined) return "The colony has already been founded."
  const fault = foundersFault(agents, settings.maxAgents)
  if (fault !== undefined) return fault
  const names = new Set(agents.flatMap(({ name }) => name ?? []))
  const spawns = agents.flatMap((spec, index) => {
    const name = spec.name ?? nameFrom((dice + index * 0.618) % 1, (each) => names.has(each))
    names.add(name)
    return spawning(name, spec, { isRoot: index === 0 || undefined, isFounder: true })
  })
  return { drafts: [{ event: { type: "colony:run.founded", settings, pool }, body: goal }, ...spawns] }
}

export const configure = (state: State, changes: Changes, by: string | undefined): Decision =>
  tiers
    .map((tier) => changes.tiers?.[tier])
    .map((name) => (typeof name === "string" ? noModel(state, name) : undefined))
    .find(Boolean) ?? {
    drafts: [{ event: { type: "colony:run.configured", changes, by } }]
  }
