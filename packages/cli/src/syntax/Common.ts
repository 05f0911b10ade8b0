import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Simplify } from "effect/Types"
import { choice, cluster, count, json, model, prose, scope, store, text, word } from "../Flags.ts"
import * as Overview from "../Overview.ts"

/** Makes commands that load their handlers only when they are called, so that help and usage errors are quick. */
export const handledBy =
  <Handlers>(load: () => Promise<Handlers>) =>
  <const Config extends Command.Command.Config>(
    name: keyof typeof Overview.commands,
    config: Config,
    pick: (handlers: Handlers) => (input: Simplify<Command.Command.ParseConfig<Config>>) => Effect.Effect<void, unknown>
  ) =>
    Command.make(name, config, (input) =>
      Effect.flatMap(Effect.promise(load), (handlers) => pick(handlers)(input))
    ).pipe(Command.withDescription(`${Overview.commands[name][1]}.`))

export const maybe = (name: string, description: string) =>
  Args.map(Args.optional(word(name, description)), Option.getOrUndefined)

export const module = word("module", "A TypeScript or JavaScript file, or a folder with swarm.ts or index.ts.")

export const oneRun = {
  store,
  scope,
  json,
  runId: text("run-id", "RUN", "The run's id, as a flag."),
  run: maybe("run", "The run's id.")
}

export const by = text("by", "NAME", "Journaled as who asked or answered.")

/** For a command that needs only the store, and can also drive the run on. */
export const carryingOn = {
  module: text("module", "MODULE", "Check what is given against this module's Schemas, and drive the run here."),
  model,
  cluster
}

export const colonySettings = {
  maxAgents: count("max-agents", "The most agents that the colony ever has, the root included."),
  maxTotalTurns: count("max-total-turns", "The most turns that all the colony's agents take together.", 0),
  pinSlots: count("pin-slots", "How many pins each agent has.", 0),
  claimTtl: text("claim-ttl", "DURATION", "How long a claim lasts, such as 5m."),
  turnDelay: text("turn-delay", "DURATION", "A wait before each turn, such as 2s."),
  generatedNames: choice(
    "generated-names",
    [true, false],
    "Whether every agent that another spawns gets a generated name."
  ),
  protocolAppendix: prose("protocol-appendix", "Added to every agent's instructions.")
}
