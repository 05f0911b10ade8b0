import { Team } from "@effect-swarm/rounds"
import { expect, it } from "@effect/vitest"
import { call, key, never, outputOf, rejection, waitFor } from "../../core/test/support.ts"
import { definitionOf, open, resumeFromEveryCrash, scouts, turnOf } from "./support.ts"

const job = { goal: "Map it.", members: scouts(2), claims: ["scout-1", "scout-2"] }

const teamOf = (options = {}) => Team.make({ id: "team", rounds: 2, ...options })

/** Each member takes the key that has its name. */
const script = (request) => {
  const { member, step } = turnOf(request)
  return step === 0 && request.tools.length > 1 ? call("claim_take", { key: member }) : "ok"
}

const swarmOf = async (team) => (await open()).swarm({ ...definitionOf([team]), script })

const idsOf = ({ members }) => members.map(({ id }) => id)

it("gives each run its own members and claims, in every round", async () => {
  const team = teamOf(job)
  const swarm = await swarmOf(team)
  const snapshot = await swarm.finish(team.tasksFor({ members: scouts(3), claims: ["scout-3"], goal: undefined }))
  const result = await team.result(swarm, key)
  expect([idsOf(result), result.steps.length]).toEqual([["scout-1", "scout-2", "scout-3"], 6])
  expect(result).toMatchObject({ ...outputOf(snapshot, "team"), claims: [{ key: "scout-3" }] })

  await swarm.finish(team.tasksFor({ claims: [] }), { runId: "other" })
  expect(idsOf(await team.result(swarm, { ...key, runId: "other" }))).toEqual(["scout-1", "scout-2"])
  expect(swarm.requests.at(-1).tools.map(({ name }) => name)).toEqual(["blackboard_post"])
})

it("leaves the whole job to the run, whichever commit it crashes after", async () => {
  const team = teamOf({ until: ({ claims, members }) => claims.held.length > members.length })
  await resumeFromEveryCrash({ ...definitionOf([team]), script }, team.tasksFor(job), async (swarm) => {
    expect(await team.result(swarm, key)).toMatchObject({ ok: true, steps: { length: 4 }, claims: { length: 2 } })
  })
})

it("refuses a job that lacks a part before it stores a run", async () => {
  const team = teamOf({ goal: "Map it." })
  const remedy = 'The team "team" has no members. Start it with tasksFor({ members }).'
  expect(() => team.tasksFor({ claims: ["k"] })).toThrow(remedy)
  const swarm = await swarmOf(team)
  expect(await rejection(swarm.finish(team.tasks))).toMatchObject({
    _tag: "InvalidGraph",
    message: expect.stringContaining(remedy)
  })
})

it.each([{ members: [] }, { members: scouts(0) }, { claims: "k" }, { goal: 5 }, { clams: [] }])(
  "refuses %j for a run as it does among the options",
  (bad) => {
    expect(() => teamOf(job).tasksFor(bad)).toThrow(Object.keys(bad)[0])
    expect(() => teamOf(bad)).toThrow(Object.keys(bad)[0])
  }
)

it("names an agent that the definition lacks, and still has the roster", async () => {
  const team = teamOf(job)
  const swarm = await swarmOf(team)
  await swarm.finish(team.tasksFor({ members: [{ agent: "spy", count: 1 }] }))
  expect(await team.result(swarm, key)).toMatchObject({
    ok: false,
    members: [{ id: "spy-1" }],
    error: { message: expect.stringContaining('"spy"') }
  })
})

it("is another job under the same run id once any part has changed, the run's or the team's", async () => {
  const team = teamOf(job)
  const swarm = await swarmOf(team)
  const resume = (tasks) => swarm.finish(tasks, { ifExists: "resume" })
  const own = { members: scouts(1) }
  await resume(team.tasksFor(own))
  expect((await resume(teamOf({ ...job, members: scouts(9) }).tasksFor(own))).run.status).toBe("completed")
  const others = [
    team.tasksFor({ members: scouts(3) }),
    team.tasksFor({ ...own, claims: ["k"] }),
    ...[{ claims: ["k"] }, { goal: "Sell it." }, { channel: "room" }].map((change) =>
      teamOf({ ...job, ...change }).tasksFor(own)
    )
  ]
  for (const tasks of others) expect((await rejection(resume(tasks)))._tag).toBe("RunExists")
})

it("keeps the roster that it began with when a deploy changes the options", async () => {
  const [world, before, after] = [await open(), teamOf(job), teamOf({ ...job, members: scouts(3) })]
  const first = world.swarm({ ...definitionOf([before]), script: never })
  await first.run({ ...key, tasks: before.tasks })
  await waitFor(first, "model.called")
  await first.close()
  const second = world.swarm({ ...definitionOf([after]), script })
  expect(outputOf(await second.carryOn(), "team")).toMatchObject({ ok: true, rounds: 2 })
  expect(idsOf(await after.result(second, key))).toEqual(["scout-1", "scout-2"])
})

it("takes other members in a fork that edits its first task", async () => {
  const team = teamOf()
  const swarm = await swarmOf(team)
  await swarm.finish(team.tasksFor(job))
  const [{ id, input }] = team.tasksFor({ ...job, members: scouts(1) })
  const fork = await swarm.fork(key, { edits: { [id]: { input } } })
  expect(idsOf(outputOf(await fork.result, "team"))).toEqual(["scout-1"])
  expect(await team.result(swarm, fork)).toMatchObject({ ok: true, steps: { length: 2 } })
})
