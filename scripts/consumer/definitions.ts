// A user's module, which scripts/check-install compiles with `declaration`. Every type here is inferred on purpose.
import { Cluster } from "effect-swarm/cluster"
import { Colony, ColonyState } from "effect-swarm/colony"
import { createColony } from "effect-swarm/colony/promise"
import { Agent, Fold, MemoryStore, Reducer, Runs, Swarm, Tool, Worker } from "effect-swarm/core"
import { createSwarm } from "effect-swarm/core/promise"
import { Api, Dashboard } from "effect-swarm/dashboard"
import { McpTools, Models } from "effect-swarm/models"
import { Rounds, Team } from "effect-swarm/rounds"
import { PgStore } from "effect-swarm/store-pg"
import { RedisStore } from "effect-swarm/store-redis"
import { SqliteStore } from "effect-swarm/store-sqlite"
import { ScriptedModel, Simulator } from "effect-swarm/testing"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

const Finding = Schema.Struct({ cause: Schema.String, at: Schema.Date })

export const look = Tool.make({
  description: "Looks.",
  parameters: Schema.Struct({ at: Schema.String }),
  execute: ({ at }) => Tool.content(at)
})
export const analyst = Agent.make({ tools: { look }, output: Finding, verify: () => ({ status: "accepted" }) })
export const count = Reducer.make({ input: Schema.String, execute: (_, { input }) => input.length })

export const ask = (context: Tool.Context) => context.generate({ prompt: "Why?" })
export const fieldsOf = (context: Reducer.Context) => ({ ...context })
export const paid = (context: Reducer.Context) => context.receive("paid", { schema: Finding })
export const charged = (context: Tool.Context) => context.step("charge", () => Effect.fail({ _tag: "No" as const }))
export const explored = (context: Reducer.Context) => context.runChild("hive", Hive, { goal: "Go." })

export const rounds = Rounds.make({
  id: "rounds",
  maxRounds: 1,
  initial: { wide: { agent: "analyst", count: 1, prompt: "Go." } },
  consolidate: () => ({ stop: true })
})
export const team = Team.make({ id: "team", members: [{ agent: "analyst", count: 2 }], goal: "Go." })

export const Triage = Swarm.define({
  name: "triage",
  dynamic: {},
  context: Schema.Struct({ user: Schema.String }),
  agents: { analyst, plain: { tools: { ping: { description: "Pings.", execute: (_, context) => context.taskId } } } },
  reducers: { count, join: { execute: (_, context) => context.settled }, ...rounds.reducers, ...team.reducers }
})
export const Hive = Colony.define({
  name: "hive",
  root: { output: Finding },
  tools: { look },
  members: [Colony.librarian()]
})

export const scripted = ScriptedModel.make(["Done."])
export const model = Models.layer("anthropic:claude-sonnet-4-6")
export const mcpTools = McpTools.stdio({ command: "server" })

export const memory = MemoryStore.layer
export const sqlite = SqliteStore.layer({ path: "swarm.db" })
export const postgres = PgStore.layer({ url: "postgres://localhost/app" })
// @ts-expect-error This would compile if the types of pg were not installed with the store.
PgStore.layerPool("postgres://localhost/app")
export const redis = RedisStore.layer({ url: "redis://localhost" })

export const runs = Effect.provide(Runs.Runs, Runs.layer())
export const worker = Worker.layer([Triage, Hive.definition])
export const cluster = Cluster.layer
export const dashboard = Dashboard.serve({ definitions: [Triage, Hive] })
export const client = Api.client
export const fold = Fold.make("run", [ColonyState.facet])
export const simulation = Simulator.run

export const swarm = createSwarm({ name: "triage", agents: { analyst }, reducers: { count }, store: memory, model })
export const colony = createColony({ name: "hive", root: { output: Finding }, store: memory, model })
