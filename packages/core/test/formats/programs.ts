import { createColony } from "@effect-swarm/colony/promise"
import { createSwarm } from "@effect-swarm/core/promise"
import { Rounds, Team } from "@effect-swarm/rounds"
import { ScriptedModel } from "@effect-swarm/testing"

// The programs whose runs the fixtures hold. A run's scope names the state that it was left in, and its id the pattern.

export const states = ["finished", "suspended", "interrupted"]

export const patterns = ["graph", "rounds", "team", "colony"]

export const keys = states.flatMap((scope) => patterns.map((runId) => ({ scope, runId })))

const call = (name, args = {}) => ({ name, arguments: args })

const colonist = ({ instructions, messages }, hasActed) => {
  if (hasActed) return [call("post", { channel: "main", body: "Trouvé 地下" }), call("complete", { summary: "Done." })]
  const spawns = instructions.includes('Your name is "root"') && messages.length === 1
  return spawns ? [call("spawn", { name: "scout", role: "scout", prompt: "Act." }), call("act")] : [call("act")]
}

/** Each agent calls `act` once, and then ends. */
const model = ScriptedModel.layer(
  (request) => {
    const hasActed = request.messages.at(-1).role === "tool"
    if (request.tools.some(({ name }) => name === "complete")) return { toolCalls: colonist(request, hasActed) }
    return hasActed ? "Done." : { toolCalls: [call("act")] }
  },
  { price: { input: 1, output: 2 } }
)

const rounds = Rounds.make({
  id: "rounds",
  maxRounds: 2,
  initial: { wide: { agent: "actor", count: 2, prompt: "Act." } },
  consolidate: ({ round }) =>
    round === 2 ? { stop: true, summary: "Found." } : { groups: { deep: { agent: "actor", count: 1, prompt: "Act." } } }
})

const team = Team.make({ id: "team", members: [{ agent: "actor", count: 2 }], goal: "Act.", claims: ["a"], rounds: 2 })

const graph = [
  { id: "bytes", reducer: "echo", input: { data: new Uint8Array([0, 255]), $bytes: "text \u0000 🦇" } },
  { id: "act", agent: "actor", prompt: "Act.", dependsOn: ["bytes"] },
  { id: "last", reducer: "echo", input: "Last.", dependsOn: ["act"] }
]

const tasks = { graph, rounds: rounds.tasks, team: team.tasks }

export const openPrograms = (store, execute) => {
  const tools = { act: { description: "Acts.", execute } }
  const shared = { store, model, leaseTtl: 3000, admission: [{ key: "fixtures", limit: { usd: 10 } }] }
  const swarm = createSwarm({
    ...shared,
    name: "fixtures",
    dynamic: {},
    agents: { actor: { tools } },
    reducers: { echo: { execute: (_, { input }) => input }, ...rounds.reducers, ...team.reducers }
  })
  const colony = createColony({ ...shared, name: "colony", tools })
  const ownerOf = ({ runId }) => (runId === "colony" ? colony.swarm : swarm)
  const start = (key) => {
    const options = { ...key, ...(key.scope === "suspended" && { policy: { needsApproval: ["act"] } }) }
    return key.runId === "colony" ? colony.run("Act.", options) : swarm.run({ ...options, tasks: tasks[key.runId] })
  }
  return { ownerOf, start, close: () => Promise.all([swarm.close(), colony.close()]) }
}

/** All that a reader can learn of a run, as plain JSON. */
export const readWhole = async (swarm, key) => {
  const events = []
  for await (const event of swarm.events(key, { bodies: true, follow: false })) events.push(event)
  return JSON.parse(JSON.stringify({ snapshot: await swarm.get(key), events }))
}
