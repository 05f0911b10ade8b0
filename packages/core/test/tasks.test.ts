import { Colony } from "@effect-swarm/colony"
import { Agent, MemoryStore, ModelRefusal, Reducer, Swarm, Tool, Worker } from "@effect-swarm/core"
import { Team } from "@effect-swarm/rounds"
import { ScriptedModel } from "@effect-swarm/testing"
import { Cause, Effect, Layer, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { call, entry, key, open, outputOf, rejection, statuses } from "./defaults/support.ts"

const fail = () => {
  throw new Error("No.")
}

const date = Reducer.make({ input: Schema.Number, output: Schema.Date, execute: (_, { input }) => new Date(input) })

describe("a task as a value", () => {
  it("is plain data, which others wait for and read", async () => {
    const read = { execute: (_, context) => context.outputOf(first).getTime() }
    const swarm = (await open()).swarm({ reducers: { date, read } })
    const first = swarm.task({ id: "first", reducer: "date", input: 7 })
    const second = swarm.task({ id: "second", reducer: "read", dependsOn: [first] })
    expect(second).toStrictEqual({ id: "second", reducer: "read", dependsOn: ["first"] })
    const snapshot = await swarm.finish([
      second,
      first,
      { id: "third", reducer: "read", after: [first], afterTree: [second, "first"] }
    ])
    expect([first, second].map((task) => Swarm.outputOf(snapshot, task))).toEqual([new Date(7), 7])
    expect(entry(snapshot, "third")).toMatchObject({
      task: { after: ["first"], afterTree: ["second", "first"] },
      result: { output: 7 }
    })
    expect(Swarm.outputOf(snapshot, { ...first, reducer: "read" })).toBeUndefined()
  })

  it("must be in the run that waits for it", async () => {
    const swarm = (await open()).swarm({ reducers: { date } })
    const absent = swarm.task({ id: "absent", reducer: "date", input: 1 })
    const { faults } = await rejection(
      swarm.finish([
        { ...absent, id: "a", dependsOn: [absent] },
        { ...absent, id: "b", after: [{}] },
        { ...absent, id: "c", after: [swarm.task({ key: "k", reducer: "date", input: 1 })] }
      ])
    )
    expect(faults).toEqual([
      expect.stringMatching(/"b": after\.0: Expected string/),
      expect.stringMatching(/"c": it waits for a task that has a key/),
      expect.stringMatching(/"a".*"absent"/)
    ])
  })

  it.each([
    [{ id: "other", reducer: "date" }, 'no output of the task "other". Add it to the dependsOn of "reader"'],
    [{ id: "failed", reducer: "fail" }, "It is failed. Check `settled` first"],
    [{ id: "done", reducer: "fail" }, 'In this run it is a task of "date"'],
    ["done", "outputOf takes a task that has an id"]
  ])("that has no output for a reducer says why", async (wanted, message) => {
    const swarm = (await open()).swarm({
      reducers: { date, fail: { execute: fail }, read: { execute: (_, context) => context.outputOf(wanted) } }
    })
    const snapshot = await swarm.finish([
      ...["other", "done"].map((id) => ({ id, reducer: "date", input: 1 })),
      { id: "failed", reducer: "fail" },
      { id: "reader", reducer: "read", after: ["done", "failed"] }
    ])
    expect(entry(snapshot, "reader").error).toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringContaining(message)
    })
  })

  it("places a team", async () => {
    const first = { id: "first", reducer: "fail" }
    const team = Team.make({ id: "team", goal: "Go.", members: [{ agent: "a", count: 1 }], dependsOn: [first] })
    const swarm = (await open()).swarm({
      dynamic: {},
      agents: { a: {} },
      reducers: { fail: { execute: fail }, ...team.reducers }
    })
    expect(statuses(await swarm.finish([first, ...team.tasks])).team).toBe("blocked")
  })
})

describe("a spawn", () => {
  it("takes the binding itself, and waits for a sibling by its request", async () => {
    const writer = Agent.make({ spawn: (text) => [{ key: "date", reducer: date, input: text.length }] })
    const plan = Reducer.make({
      execute: (_, { spawn }) => {
        const first = { key: "first", reducer: date, input: 1 }
        spawn([first, swarm.task({ key: "second", agent: "writer", prompt: "Go.", dependsOn: [first] })])
      }
    })
    const swarm = (await open()).swarm({ dynamic: {}, agents: { writer }, reducers: { date, plan }, script: ["four"] })
    const snapshot = await swarm.finish([{ id: "p", reducer: "plan" }])
    expect(entry(snapshot, "p/second").task).toMatchObject({ agent: "writer", dependsOn: ["p/first"] })
    expect(outputOf(snapshot, "p/second/date")).toEqual(new Date(4))
  })

  const twice = { execute: () => 1 }

  it.each([
    [{ reducer: { ...date }, input: 1 }, "its reducer is not in the definition"],
    [{ reducer: twice }, 'its reducer is in the definition as "one" and "two"'],
    [{ agent: date, prompt: "Go." }, 'there is no agent named "date"'],
    [{ reducer: date, input: "1" }, "input does not fit its Schema"],
    [{ reducer: "nope" }, 'there is no reducer named "nope"']
  ])("that cannot work fails its parent", async (request, message) => {
    const plan = { execute: (_, { spawn }) => spawn([{ key: "k", ...request }]) }
    const swarm = (await open()).swarm({ dynamic: {}, reducers: { date, plan, one: twice, two: twice } })
    const { tasks } = await swarm.finish([{ id: "p", reducer: "plan" }])
    expect(tasks).toMatchObject([{ error: { _tag: "InvalidGraph", message: expect.stringContaining(message) } }])
  })
})

describe("a handler is given its own definition's service", () => {
  it("in a graph, under a worker", async () => {
    const Own = Swarm.define({
      name: "own",
      pollInterval: 10,
      reducers: {
        count: {
          execute: (_, run) => Effect.flatMap(Own, (swarm) => Effect.map(swarm.get(run), ({ tasks }) => tasks.length))
        }
      }
    })
    const task = Own.task({ id: "a", reducer: "count" })
    const program = Effect.flatMap(
      Effect.flatMap(Own, (swarm) => swarm.enqueue({ ...key, tasks: [task] })),
      ({ result }) => result
    )
    const layer = Layer.provide(Layer.merge(Worker.layer(Own), Own.layer), MemoryStore.layer)
    expect(Swarm.outputOf(await Effect.runPromise(Effect.provide(program, layer)), task)).toBe(1)
  })

  it("in a colony, under a worker", async () => {
    const goals = []
    const look = Tool.make({
      description: "",
      execute: (_, run) =>
        Effect.gen(function* () {
          goals.push((yield* (yield* (yield* Hive).attach(run)).snapshot()).goal)
        })
    })
    const Hive = Colony.define({ name: "hive", pollInterval: 10, tools: { look } })
    const program = Effect.flatMap(
      Effect.flatMap(Hive, (colony) => colony.enqueue("Look.", key)),
      ({ result }) => result
    )
    const model = ScriptedModel.layer([call("look"), call("complete", { summary: "Seen." })])
    const layer = Layer.provide(Layer.merge(Worker.layer(Hive.definition), Hive.layer), [MemoryStore.layer, model])
    await Effect.runPromise(Effect.provide(program, layer))
    expect(goals).toEqual(["Look."])
  })
})

describe("a call on a handler's context", () => {
  const Count = Schema.Struct({ n: Schema.Number })
  const agent = (options, more) => (context) => context.runAgent(options, { prompt: "Go.", ...more })
  const generate = (more) => (context) => context.generate({ prompt: "Go.", ...more })
  const cutOff = { description: "", timeout: 1, execute: () => Effect.never }

  it.each([
    ["ModelRefusal", generate(), { script: [{ error: new ModelRefusal({ message: "No." }) }] }],
    ["InvalidOutput", generate({ output: Count })],
    ["InvalidValue", generate({ prompt: 1 })],
    ["InvalidInput", generate({ model: "an id" })],
    ["InvalidValue", (context) => context.generate()],
    ["BudgetExceeded", generate(), { budget: { modelCalls: 0 } }],
    ["PriceUnknown", generate(), { budget: { usd: 1 } }],
    ["PolicyViolation", generate(), { policy: { models: [] } }],
    ["InvalidValue", agent({ input: Count }, { input: "1" })],
    ["InvalidInput", agent({}, { key: "" })],
    ["InvalidInput", agent(undefined)],
    ["InvalidValue", (context) => context.runAgent({})],
    ["OutputUnverified", agent({ verify: () => ({ status: "inconclusive" }) })],
    ["Own", agent({ verify: () => Effect.fail({ _tag: "Own" }) })],
    ["StepLimitExceeded", agent({ maxSteps: 1 }), { script: () => call("none") }],
    ["UncertainToolCall", agent({ tools: { cutOff } }), { script: [call("cutOff")] }],
    ["InvalidInput", (context) => context.readChannel("main", -1)],
    ["InvalidInput", (context) => context.readClaims(1)]
  ])("fails with %s, which is no defect (%#)", async (tag, make, options) => {
    let cause
    const execute = (_, context) =>
      Effect.catchAllCause(make(context), (caught) => Effect.sync(() => void (cause = caught)))
    await (
      await open()
    )
      .swarm({ reducers: { r: { execute } }, script: () => "text", ...options })
      .finish([{ id: "a", reducer: "r" }])
    expect([...Cause.defects(cause)]).toEqual([])
    expect([...Cause.failures(cause)].map(({ _tag }) => _tag)).toEqual([tag])
  })
})
