import { Team } from "@effect-swarm/rounds"
import { expect, it } from "@effect/vitest"
import { one, outputOf } from "../../core/test/support.ts"
import { definitionOf, open, poster, scouts, turnOf } from "./support.ts"

it("a graph's task has a team as its child", async () => {
  const [world, team] = [await open(), Team.make({ id: "team", goal: "Map it.", members: scouts(2), rounds: 2 })]
  const child = world.swarm({ ...definitionOf([team]), name: "crew", script: (request) => poster(turnOf(request)) })
  const execute = async (_, { runChild }) =>
    outputOf(await runChild("crew", child, { tasks: team.tasks, select: ["team"] }), "team")
  const snapshot = await world.swarm({ reducers: { r: { execute } } }).finish(one)
  expect([outputOf(snapshot, "t"), snapshot.run.usage.modelCalls]).toMatchObject([{ rounds: 2 }, 8])
})
