// A user's module that imports no Effect. Every type here is inferred on purpose.
import { Cluster } from "effect-swarm/cluster"
import { startRunner } from "effect-swarm/cluster/promise"
import { MemoryStore } from "effect-swarm/core"
import { callModel, createSwarm, wrapModel } from "effect-swarm/core/promise"
import { createClient } from "effect-swarm/dashboard/api"
import { createDashboard, serveDashboard } from "effect-swarm/dashboard/promise"
import { Models } from "effect-swarm/models"
import { connectMcp } from "effect-swarm/models/promise"
import { migrate } from "effect-swarm/store-pg/promise"

const url = "postgres://localhost/app"

export const model = wrapModel(Models.make("anthropic:claude-sonnet-4-6", { retry: { attempts: 2 } }), callModel)
export const { retry, generate } = model
export const reply = callModel(model, {
  instructions: "",
  messages: [],
  tools: [],
  providerTools: [],
  maxOutputTokens: 9
})

export const mcp = await connectMcp({ command: "server" })
export const swarm = createSwarm({
  name: "plain",
  agents: { reader: { tools: mcp.tools } },
  store: MemoryStore.layer,
  model,
  cluster: Cluster.layer({ url })
})

export const migrated = migrate({ url })
export const runner = await startRunner([swarm], { url })
export const handler = await createDashboard(swarm, { authorise: async () => ({ scopes: "all", write: false }) })
export const server = await serveDashboard(MemoryStore.layer)
export const parts = [{ ...mcp }, { ...runner }, { ...handler }, { ...server }] as const
export const functions = { callModel, connectMcp, createDashboard, migrate, serveDashboard, startRunner, wrapModel }

export const client = createClient({ url: server.url })
export const access = await client.access()
export const runIds = (await client.list({ urlParams: {} }, { signal: AbortSignal.abort() })).items.map(
  ({ runId }) => runId
)
// @ts-expect-error A run is named with its scope.
await client.head({ path: { runId: "r" }, urlParams: {} })
