import { Colony } from "@effect-swarm/colony"
import { Tool } from "@effect-swarm/core"
import * as Schema from "effect/Schema"
import { logs } from "./logs.ts"
import { offline, skimmer } from "./offline.ts"

const list_logs = Tool.make({
  description: "Lists the services that have a log.",
  idempotent: true,
  execute: () => Object.keys(logs)
})

const read_log = Tool.make({
  description: "Gives the lines of a service's log.",
  parameters: Schema.Struct({ service: Schema.Literal(...Object.keys(logs)) }),
  idempotent: true,
  execute: ({ service }) => logs[service]
})

export default Colony.define({
  name: "outage",
  root: { output: Schema.Struct({ service: Schema.String, cause: Schema.String }) },
  members: [Colony.librarian()],
  tools: { list_logs, read_log },
  models: [skimmer],
  maxAgents: 12,
  maxTotalTurns: 150
})

export const goal = "The shop lost orders last night. Find out from the logs which service broke first, and why."

/** Used unless `--model` names a real one. */
export const model = offline
