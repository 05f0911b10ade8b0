import { Colony } from "@effect-swarm/colony"
import { ModelRefusal } from "@effect-swarm/core"
import { expect, test } from "vitest"
import { agent, calls, cast, colonyOf, member } from "./support.ts"

test.each([
  [{ maxAgent: 3 }, /no option "maxAgent".*maxAgents/],
  [{ agents: { a: {} } }, /no option "agents".*members/],
  [{ dynamic: { maxTasks: 1 } }, /no option "dynamic"/],
  [{ root: null }, /The colony: root/],
  [{ members: [member("a"), member("a")] }, /already named "a"/],
  [{ members: [member("root")] }, /already named "root"/],
  [{ members: [member("a")], maxAgents: 1 }, /maxAgents.*start with 2/]
])("a definition that could never run is refused at once: %j", (options, fault) =>
  expect(() => Colony.define({ name: "c", ...options })).toThrow(
    expect.objectContaining({ _tag: "InvalidInput", message: expect.stringMatching(fault) })
  )
)

test("onTurn hears of every turn that is counted, a refusal too", async () => {
  const turns = []
  const scripts = { a: [{ error: new ModelRefusal({ message: "Not that." }) }] }
  const colony = await colonyOf({ members: [member("a")], scripts })
  const { counts } = await colony.finish({ onTurn: (turn) => turns.push(turn) })
  expect(turns).toHaveLength(counts.turns)
  expect(turns.filter(({ refusal }) => refusal)).toMatchObject([{ agent: "a", refusal: "Not that.", calls: [] }])
})

test("an agent on a model that the policy forbids fails, and never calls it", async () => {
  const other = cast({}, { id: "other" })
  const scripts = { root: [calls(["spawn", { name: "a", role: "r", prompt: "Go.", model: "other" }])] }
  const result = await (await colonyOf({ models: [other], policy: { models: ["scripted"] }, scripts })).finish()
  expect(agent(result, "a")).toMatchObject({ status: "failed", error: { _tag: "PolicyViolation" } })
  expect(other.requests).toEqual([])
})
