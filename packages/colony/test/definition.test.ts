import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Model, ModelRefusal } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { expect, onTestFinished, test, vi } from "vitest"
import { agent, calls, cast, colonyOf, journal, key, member, rejection } from "./support.ts"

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

test("a model that only shares its id with one of the definition's is refused, wherever it is given", async () => {
  const [pooled, model] = [cast({}, { id: "twin" }), cast({}, { id: "twin" })]
  const colony = await colonyOf({ models: { fast: pooled }, paused: true })
  const run = await colony.start({ root: { model: pooled } })
  for (const give of [
    () => colony.start({ runId: "other", root: { model } }),
    () => run.spawn(member("a", { model })),
    () => run.configure({ tiers: { light: model } })
  ]) {
    expect(await rejection(give())).toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringMatching(/another model with the id "twin".*name it as "fast"/)
    })
  }
})

test("a founder's own model is used by it alone, though the pool's or the default has its id", async () => {
  const spawn = (name, model) => ["spawn", { name, role: "r", prompt: "Go.", model }]
  const pooled = cast({}, { id: "twin" })
  const own = cast({}, { id: "twin" })
  const roots = cast({ root: [calls(spawn("b", "twin"), spawn("c", "scripted"))] })
  const colony = await colonyOf({ models: [pooled], root: { model: roots }, members: [member("a", { model: own })] })
  await colony.finish()
  const usersOf = ({ seenBy }) => ["root", "a", "b", "c"].filter((name) => seenBy(name).length > 0)
  expect([roots, own, pooled, colony].map(usersOf)).toEqual([["root"], ["a"], ["b"], ["c"]])
})

test("a colony from a second copy of the packages knows a refusal and a spent budget", async () => {
  vi.resetModules()
  const second = await import("../src/Config.ts")
  const blueprint = second.make({ name: "c", members: [member("a")], concurrency: 1, budget: { modelCalls: 1 } })
  const model = Model.layer(cast({ root: [{ error: new ModelRefusal({ message: "Not that." }) }] }))
  const swarm = createSwarm({ ...blueprint.swarm, store: MemoryStore.layer, model })
  onTestFinished(swarm.close)
  await (
    await swarm.run(blueprint.runOf("Map the cave.", key, 0, []))
  ).result
  const events = await journal(swarm)
  expect(events).toContainEqual(expect.objectContaining({ type: "colony:agent.refused", taskId: "root" }))
  expect(events).toContainEqual(expect.objectContaining({ type: "task.waiting", taskId: "a", kind: "budget" }))
})
