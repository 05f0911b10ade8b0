import { Team } from "@effect-swarm/rounds"
import { Invariants } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { collect, key, never, waitFor } from "../../core/test/support.ts"
import { definitionOf, open, scouts } from "./support.ts"

const teamOf = (id, concurrency) => Team.make({ id, goal: "Map it.", members: scouts(12), rounds: 1, concurrency })

const plain = Array.from({ length: 12 }, (_, n) => ({ id: `plain-${n}`, agent: "scout", prompt: "Go." }))

/** How many agents' tasks are live once `expected` have started. No model replies, so none of them ends. */
const liveIn = async (swarm, expected, afterSequence = 0) => {
  let started = 0
  const isAgents = ({ sequence, taskId, type }) =>
    type === "task.started" && sequence > afterSequence && /(scout|plain)-/.test(taskId)
  await waitFor(swarm, (event) => isAgents(event) && ++started === expected)
  return (await swarm.get(key)).run.counts.running
}

it.each([
  ["a team's own, above the default", [8], [], {}, {}, 8],
  ["each team's own", [4, 3], [], {}, {}, 7],
  ["the default, for the tasks beside a team", [8], plain, {}, {}, 13],
  ["the default, with no team", [], plain, {}, {}, 5],
  ["a run's own, where the definition has none", [], plain, {}, { concurrency: 10 }, 10],
  ["the definition's, below a run's own", [], plain, { concurrency: 7 }, { concurrency: 10 }, 7],
  ["the definition's, below a team's", [8], [], { concurrency: 5 }, {}, 5],
  ["a run's own, below a team's", [8], [], {}, { concurrency: 6 }, 6],
  ["an agent's own, below a team's", [8], [], { agents: { scout: { concurrency: 2 } } }, {}, 2]
])("keeps to %s", async (_, limits, others, definition, limit, expected) => {
  const teams = limits.map((concurrency, n) => teamOf(`team${n}`, concurrency))
  const swarm = (await open()).swarm({ ...definitionOf(teams), ...definition, script: never })
  const run = await swarm.run({ ...key, tasks: [...teams.flatMap(({ tasks }) => tasks), ...others], ...limit })
  expect(await liveIn(swarm, expected)).toBe(expected)
  await run.cancel()
  expect(Invariants.check(await collect(swarm.events(key, { bodies: true, follow: false })))).toEqual([])
})

it.each([
  ["keeps a team's own", {}, {}, 8],
  ["keeps the run's own", { concurrency: 7 }, {}, 7],
  ["takes up one that the definition has gained", {}, { concurrency: 3 }, 3]
])("%s after a crash", async (_, limit, definition, expected) => {
  const [world, team] = [await open(), teamOf("team", 8)]
  const first = world.swarm({ ...definitionOf([team]), script: never })
  await first.run({ ...key, tasks: team.tasks, ...limit })
  await liveIn(first, limit.concurrency ?? 8)
  await first.close()
  const { sequence } = await world.head()
  const second = world.swarm({ ...definitionOf([team]), ...definition, script: never })
  await second.run({ ...key, tasks: team.tasks, ifExists: "resume", budget: { modelCalls: 100 } })
  expect(await liveIn(second, expected, sequence)).toBe(expected)
})
