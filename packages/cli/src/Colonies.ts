import { Colony, ColonyState } from "@effect-swarm/colony"
import { type RunEvent, type RunKey, Runs, type Snapshot, SwarmStore } from "@effect-swarm/core"
import { signatureOf } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import { CommandError, messageOf } from "./CommandError.ts"
import * as Format from "./Format.ts"
import { oneLine, toJson } from "./Screen.ts"
import * as Values from "./Values.ts"

/** A run's snapshot, with its colony's if it is one. Values are in their stored form. */
export interface Stored extends Snapshot {
  readonly colony?: Colony.Snapshot
}

const isColony = (key: RunKey) =>
  SwarmStore.SwarmStore.pipe(
    Effect.flatMap((store) => store.head(key)),
    Effect.flatMap(signatureOf),
    Effect.map(({ facets = [] }) => facets.includes(ColonyState.facet.name))
  )

export const insistOn = (key: RunKey) =>
  Effect.flatMap(isColony(key), (is) =>
    is
      ? Effect.void
      : new CommandError({ message: `Run "${key.runId}" is not a colony, and only a colony has such settings.` })
  )

export const read = (runs: Runs.Runs, key: RunKey) =>
  Effect.gen(function* () {
    const snapshot: Stored = yield* runs.get(key)
    return (yield* isColony(key)) ? { ...snapshot, colony: yield* Colony.snapshot(runs, key) } : snapshot
  })

export const isEvent = (event: RunEvent): event is RunEvent & ColonyState.Event => event.type.startsWith("colony:")

export const endings = {
  done: "Every agent has ended",
  asleep: "The rest slept, with nothing left to wake them",
  turn_limit: "It reached its turn limit",
  budget: "It reached its budget",
  cancelled: ""
}

export interface SettingFlags extends Pick<
  Colony.Settings,
  "maxAgents" | "maxTotalTurns" | "pinSlots" | "generatedNames" | "protocolAppendix"
> {
  readonly claimTtl?: string | undefined
  readonly turnDelay?: string | undefined
  readonly tiers?: string | undefined
  readonly tierWeights?: string | undefined
}

export const settingsOf = (flags: SettingFlags) =>
  Effect.gen(function* () {
    const { generatedNames, maxAgents, maxTotalTurns, pinSlots, protocolAppendix } = flags
    const settings: Colony.Settings = {
      maxAgents,
      maxTotalTurns,
      pinSlots,
      generatedNames,
      protocolAppendix,
      claimTtl: yield* Values.duration("claim-ttl", flags.claimTtl),
      turnDelay: yield* Values.duration("turn-delay", flags.turnDelay),
      tiers: yield* Values.json("tiers", flags.tiers),
      tierWeights: yield* Values.json("tier-weights", flags.tierWeights)
    }
    yield* requestFor(settings)
    return settings
  })

const flagOf = (setting: string) => `--${setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`

export const requestFor = (settings: Colony.Settings) =>
  Effect.try({
    try: () => Colony.configure(settings),
    catch: (error) =>
      new CommandError({ message: messageOf(error).replace(/^The settings: (\w+)/, (_, name) => flagOf(name)) })
  })

/** Each setting by its flag, in a form that the flag takes. */
export const describeSettings = ({ paused, ...settings }: ColonyState.Settings): Array<string> => [
  ...Format.table(
    Object.entries({ ...settings, claimTtl: `${settings.claimTtl}ms`, turnDelay: `${settings.turnDelay}ms` }).map(
      ([name, value]) => [flagOf(name), typeof value === "string" ? value : toJson(value)]
    )
  ),
  ...(paused ? ["The colony is paused."] : [])
]

const agentRow = ({ error, model, name, role, status, summary, tier, turns, waitingFor }: Colony.AgentEntry) => [
  name,
  Format.brief(role, 30),
  [model, tier && `(${tier})`].filter(Boolean).join(" "),
  status,
  String(turns),
  error
    ? Format.brief(Format.error(error))
    : waitingFor
      ? Format.waiting(status, waitingFor)
      : Format.brief(summary ?? "")
]

export const agentTable = ({ agents }: Pick<Colony.Snapshot, "agents">): Array<string> =>
  Format.table([["AGENT", "ROLE", "MODEL", "STATUS", "TURNS", "SUMMARY"], ...agents.map(agentRow)])

export const describe = (colony: Colony.Snapshot): Array<string> => {
  const channels = colony.channels.map(({ name, posts, purpose }) => [name, String(posts), Format.brief(purpose)])
  return [
    oneLine(`Goal: ${colony.goal}`),
    "",
    ...agentTable(colony),
    ...(channels.length > 0 ? ["", ...Format.table([["CHANNEL", "POSTS", "PURPOSE"], ...channels])] : [])
  ]
}
