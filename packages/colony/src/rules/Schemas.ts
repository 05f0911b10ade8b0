import * as Schema from "effect/Schema"

const { Array: List, Boolean: Flag, Literal, Number: Num, String: Text, Struct, optional } = Schema

export const tiers = ["heavy", "standard", "light"] as const
export const Tier = Literal(...tiers)
export type Tier = typeof Tier.Type

/** These match only a filter that names them, so that sleepers can't keep each other awake. */
export const housekeeping = ["spawned", "idle", "done", "claimed", "released", "unpinned"] as const

/** All that agents can see of the journal. */
export const itemTypes = [
  "post",
  "pinned",
  "channel_created",
  "channels_merged",
  "refusal",
  "failed",
  "model_retired",
  "model_restored",
  ...housekeeping
] as const
export const ItemType = Literal(...itemTypes)
export type ItemType = typeof ItemType.Type

/** For a query or a verb, whose refusal lists the types. */
export const ItemTypes = List(
  ItemType.annotations({
    message: () => ({ message: `is no event type. Use one of: ${itemTypes.join(", ")}`, override: true })
  })
)

/** An event must meet every field that is set, and any one entry of a list. */
export const Filter = Struct({
  channels: optional(List(Text)),
  types: optional(List(ItemType)),
  tags: optional(List(Text)),
  /** Text that the event must contain, in any case. */
  text: optional(Text)
})
export type Filter = typeof Filter.Type

const byTier = <A>(value: Schema.Schema<A>) =>
  Struct({ heavy: optional(value), standard: optional(value), light: optional(value) })

export const limits = { agents: 200_000, filters: 20, channels: 10_000, appendix: 16_384 } as const

const Millis = Schema.Finite.pipe(Schema.nonNegative())

/** What `configure` can change. Times are milliseconds, and `tiers` holds the names of pool models. */
export const Settings = Struct({
  maxAgents: Schema.Int.pipe(Schema.between(1, limits.agents)),
  maxTotalTurns: Schema.NonNegativeInt,
  pinSlots: Schema.NonNegativeInt,
  claimTtl: Millis,
  turnDelay: Millis,
  generatedNames: Flag,
  protocolAppendix: Text.pipe(Schema.maxLength(limits.appendix)),
  tiers: byTier(Schema.NullOr(Text)),
  tierWeights: byTier(Schema.Finite.pipe(Schema.nonNegative())),
  paused: Flag
})
export type Settings = typeof Settings.Type

export const Changes = Schema.partialWith(Settings, { exact: true })
export type Changes = typeof Changes.Type

/** A model of the pool, as `list_models` shows it. */
export const PoolModel = Struct({
  name: Text,
  provider: Text,
  strengths: List(Text),
  cautions: List(Text),
  costClass: optional(Text)
})
export type PoolModel = typeof PoolModel.Type

export const Ending = Literal("done", "asleep", "turn_limit", "budget")
export type Ending = typeof Ending.Type

/** The `kind` of a member's `task.waiting`. */
export type Wait = "asleep" | "paused" | "turns" | "slot" | "delay" | "budget"

const event = <const Name extends string, Fields extends Schema.Struct.Fields>(name: Name, fields: Fields) =>
  Struct({ type: Literal(`colony:${name}`), ...fields })

const agent = { taskId: Text }

export const Event = Schema.Union(
  /** Body: the goal. */
  event("run.founded", { settings: Settings, pool: List(PoolModel) }),
  event("run.configured", { changes: Changes, by: optional(Text) }),
  event("run.ended", { reason: Ending }),
  /** `isFounder` says that the colony started with it, and `drawn` that `tierWeights` chose the tier. */
  event("agent.spawned", {
    ...agent,
    role: Text,
    parent: optional(Text),
    isRoot: optional(Flag),
    isFounder: optional(Flag),
    model: optional(Text),
    tier: optional(Tier),
    drawn: optional(Flag),
    subscriptions: List(Filter)
  }),
  event("agent.subscribed", { ...agent, filter: Filter }),
  event("agent.unsubscribed", { ...agent, filter: Filter }),
  /** It has been shown all that concerned it, up to that event. `empty` says that nothing did. */
  event("agent.looked", { ...agent, upTo: Num, empty: optional(Flag) }),
  /** Body: `{ text }`, the reason, or else what it answered in prose. */
  event("agent.idled", { ...agent, prose: optional(Flag) }),
  event("agent.reminded", agent),
  event("agent.refused", { ...agent, model: Text, reason: Text }),
  /** Body: `{ summary, output }`. */
  event("agent.done", agent),
  event("turn.started", { ...agent, model: optional(Text) }),
  event("channel.created", { ...agent, name: Text, purpose: Text, tags: List(Text) }),
  event("channel.merged", { ...agent, from: Text, to: Text }),
  event("pin.added", { ...agent, eventId: Num }),
  event("pin.removed", { ...agent, eventId: Num }),
  /** The default model of the process that drives the run. */
  event("model.defaulted", { model: PoolModel }),
  event("model.retired", { ...agent, model: Text, reason: Text }),
  event("model.restored", { ...agent, model: Text, reason: Text })
)
export type Event = typeof Event.Type

/** An agent to add. `binding` names the code that it runs. */
export const Spec = Struct({
  name: optional(Text),
  role: Text,
  prompt: Text,
  binding: optional(Text),
  model: optional(Text),
  tier: optional(Tier),
  subscriptions: optional(List(Filter))
})
export type Spec = typeof Spec.Type

/** What may come from outside the run. The first of `agents` is the root, and `dice` is a random number below 1. */
export const Request = Schema.Union(
  Schema.TaggedStruct("Found", {
    goal: Text,
    settings: Settings,
    pool: List(PoolModel),
    agents: List(Spec),
    dice: Num
  }),
  Schema.TaggedStruct("Add", { spec: Spec }),
  Schema.TaggedStruct("Configure", { changes: Changes })
)
export type Request = typeof Request.Type
