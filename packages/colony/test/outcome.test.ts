import { ModelUnauthorized } from "@effect-swarm/core"
import { Schema } from "effect"
import { describe, expect, test } from "vitest"
import { z } from "zod"
import { calls, cast, colonyOf, done, key, member, open, rejection } from "./support.ts"

const idle = calls(["idle"])
const waiting = { subscriptions: [{ types: ["done"] }] }
const unauthorized = { error: new ModelUnauthorized({ message: "answered 401. Check the API key." }) }
const output = Schema.Struct({ rooms: Schema.Number })
const noAnswer = (words) => ({
  status: "partial",
  output: undefined,
  error: { _tag: "NoAnswer", message: expect.stringMatching(words) }
})

describe("a colony is never completed without an answer, and says why", () => {
  test("when every agent gets 401", async () => {
    const colony = await colonyOf({ members: [member("a")], scripts: { others: unauthorized } })
    expect(await colony.finish()).toMatchObject({ status: "partial", error: { _tag: "ModelUnauthorized" } })
  })

  test("when the members get 401, and the root only waits for them", async () => {
    const members = [member("a", { model: cast({ a: unauthorized }, { id: "other" }) })]
    const colony = await colonyOf({ root: waiting, members, scripts: { root: idle } })
    expect(await colony.finish()).toMatchObject({
      ...noAnswer(/never called complete.*"a": answered 401/),
      reason: "asleep"
    })
  })

  test.each([
    ["has only prose for its Schema", { output }, "Three rooms.", /answered in prose/],
    ["sleeps on prose, with a Schema", { ...waiting, output }, "Three rooms.", /answered in prose/],
    ["says nothing", {}, " ", /said nothing/]
  ])("when the root %s", async (_, root, prose, words) => {
    expect(await (await colonyOf({ root, scripts: { root: prose } })).finish()).toMatchObject(noAnswer(words))
  })

  test.each([
    [waiting, idle],
    [{}, "Three rooms."]
  ])("and a rerun asks the root again (%#)", async (root, stall) => {
    const answer = calls(["complete", { summary: "Mapped.", output: { rooms: 3 } }])
    const colony = await colonyOf({ root: { ...root, output }, scripts: { root: [stall, stall, answer] } })
    expect((await colony.finish()).status).toBe("partial")
    const fork = await colony.attach(await colony.swarm.rerun(key))
    expect(await fork.result).toMatchObject({ status: "completed", output: { rooms: 3 } })
  })
})

test.each([calls(done("Three rooms.")), "Three rooms."])(
  "a root that would sleep for ever is asked for its answer (%#)",
  async (answer) => {
    const colony = await colonyOf({
      root: waiting,
      members: [member("a", { subscriptions: [{ tags: ["never"] }] })],
      scripts: { root: ["I shall wait.", answer], a: idle }
    })
    expect(await colony.finish()).toMatchObject({ status: "completed", output: "Three rooms." })
    expect(colony.seenBy("root")[1].messages).toEqual([expect.stringContaining("nothing is left to wake you")])
  }
)

test("a root that completes with nothing is asked again", async () => {
  const colony = await colonyOf({ scripts: { root: [calls(done("")), calls(done("Three rooms."))] } })
  expect((await colony.finish()).output).toBe("Three rooms.")
})

test("a gate on a tool that no agent has is refused", async () => {
  const colony = await colonyOf({})
  expect((await rejection(colony.start({ policy: { needsApproval: ["spawns"] } }))).message).toContain('"spawns"')
})

test("a stored output that no longer fits the Schema is reported", async () => {
  const world = await open()
  await world.colony({ scripts: { root: [calls(["complete", { summary: "Mapped.", output: "three" }])] } }).finish()
  const snapshot = await (await world.colony({ root: { output } }).attach(key)).snapshot()
  expect(snapshot).toMatchObject({ output: undefined, error: { _tag: "InvalidValue" } })
})

test('ifExists: "resume" gives a stored colony only for the same goal and founders', async () => {
  const [world, again] = [await open(), { ...key, ifExists: "resume" }]
  const colony = world.colony({ members: [{ role: "scout", prompt: "Look." }] })
  const first = await colony.finish(again)
  expect(await colony.finish(again)).toEqual(first)
  for (const [started, difference] of [
    [() => colony.run("Map the sea.", again), "its goal differs"],
    [() => colony.enqueue("Map the sea.", again), "its goal differs"],
    [() => colony.start({ ...again, root: { prompt: "Rule." } }), 'the prompt of its agent "root" differs'],
    [() => colony.start({ ...again, context: { tenant: "other" } }), "another context"],
    [() => world.colony({}).start(again), "started with 2 agent"]
  ]) {
    expect((await rejection(started())).message).toMatch(new RegExp(`${difference}.*resume\\(`))
  }
})

describe("a root whose output is a Standard Schema", () => {
  const Cave = z.object({
    id: z.string().default(() => crypto.randomUUID()),
    depth: z.number().transform((metres) => metres * 100),
    get below() {
      return z.array(Cave).optional()
    }
  })

  test("is told of a misfit, and its answer reads the same each time", async () => {
    const answer = (cave) => calls(["complete", { summary: "Mapped.", output: cave }])
    const root = [answer({ depth: "1" }), answer({ depth: 1, below: [{ depth: 2 }] })]
    const colony = await colonyOf({ root: { output: Cave }, scripts: { root } })
    const { output: first } = await colony.finish()
    expect(first).toEqual({ id: expect.any(String), depth: 100, below: [{ id: expect.any(String), depth: 200 }] })
    expect((await (await colony.attach(key)).snapshot()).output).toEqual(first)
    const { replies, request } = colony.seenBy("root")[1]
    expect(replies).toEqual([expect.stringMatching(/output: .*depth: /)])
    const { parameters } = request.tools.find(({ name }) => name === "complete")
    expect(parameters.properties.output.properties.below.items).toEqual({ $ref: "#/properties/output" })
  })

  test("is refused if that has no JSON Schema", async () => {
    expect((await rejection(colonyOf({ root: { output: z.date() } }))).message).toContain("cannot be put to a model")
  })
})
