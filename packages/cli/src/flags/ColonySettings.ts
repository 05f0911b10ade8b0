import { Colony, type ColonyState } from "@effect-swarm/colony"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import { CommandError } from "../terminal/CommandError.ts"
import * as Format from "../terminal/Format.ts"
import * as Remedies from "../terminal/Remedies.ts"
import { toJson } from "../terminal/Screen.ts"
import * as Flags from "./Flags.ts"
import * as Values from "./Values.ts"

/** The settings that both `colony` and `configure` take. */
export const flags = {
  maxAgents: Flags.count("max-agents", "The most agents that the colony ever has, the root included."),
  maxTotalTurns: Flags.count("max-total-turns", "The most turns that all the colony's agents take together.", 0),
  pinSlots: Flags.count("pin-slots", "How many pins each agent has.", 0),
  claimTtl: Flags.text("claim-ttl", "DURATION", "How long a claim lasts, such as 5m."),
  turnDelay: Flags.text("turn-delay", "DURATION", "A wait before each turn, such as 2s."),
  generatedNames: Flags.choice(
    "generated-names",
    [true, false],
    "Whether every agent that another spawns gets a generated name."
  ),
  protocolAppendix: Flags.prose("protocol-appendix", "Added to every agent's instructions.")
}

interface Input extends Command.Command.ParseConfig<typeof flags> {
  readonly tiers?: string | undefined
  readonly tierWeights?: string | undefined
}

const flagOf = (setting: string) => `--${setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`

export const requestFor = (settings: Colony.Settings) =>
  Effect.try({
    try: () => Colony.configure(settings),
    catch: (error) =>
      new CommandError({ message: Remedies.explain(error, (setting) => Remedies.named(flagOf(setting))) })
  })

export const read = (input: Input) =>
  Effect.gen(function* () {
    const { generatedNames, maxAgents, maxTotalTurns, pinSlots, protocolAppendix } = input
    const settings: Colony.Settings = {
      maxAgents,
      maxTotalTurns,
      pinSlots,
      generatedNames,
      protocolAppendix,
      claimTtl: yield* Values.duration("claim-ttl", input.claimTtl),
      turnDelay: yield* Values.duration("turn-delay", input.turnDelay),
      tiers: yield* Values.json("tiers", input.tiers),
      tierWeights: yield* Values.json("tier-weights", input.tierWeights)
    }
    yield* requestFor(settings)
    return settings
  })

/** Each setting by its flag, in a form that the flag takes. */
export const describe = ({ paused, ...settings }: ColonyState.Settings): Array<string> => [
  ...Format.table(
    Object.entries({ ...settings, claimTtl: `${settings.claimTtl}ms`, turnDelay: `${settings.turnDelay}ms` }).map(
      ([name, value]) => [flagOf(name), typeof value === "string" ? value : toJson(value)]
    )
  ),
  ...(paused ? ["The colony is paused."] : [])
]
