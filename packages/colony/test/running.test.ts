import { Colony, ColonyState } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Model, Runs, Worker } from "@effect-swarm/core"
import { Context, Effect, Layer, Schema } from "effect"
import { describe, expect, test } from "vitest"
import {
  agent,
  calls,
  cast,
  colonyOf,
  done,
  fallsAsleep,
  gate,
  journal,
  key,
  member,
  never,
  open,
  rejection,
  statuses,
  waitFor
} from "./support.ts"

const busy = calls(["list_channels"])
const idle = calls(["idle"])
const dozing = { subscriptions: [{ tags: ["never"] }] }

describe("a colony", () => {
  test("gives the root's output by its Schema, every summary, and counts", async () => {
    const rootDone = gate()
    const colony = await colonyOf({
      root: { output: Schema.Struct({ found: Schema.Date }) },
      members: [member("a")],
      scripts: {
        root: [
          calls(done()),
          calls(["complete", { summary: "Mapped.", output: { found: "2001-02-03T00:00:00.000Z" } }])
        ],
        a: [() => rootDone.then(() => calls(done("Carried on.")))]
      }
    })
    const run = await colony.start()
    rootDone.open(await waitFor(colony.swarm, "task.completed"))
    const snapshot = await run.result
    expect(colony.seenBy("root")[1].replies[0]).toContain("output")
    expect(snapshot).toMatchObject({
      status: "completed",
      reason: "done",
      goal: "Map the cave.",
      output: { found: new Date("2001-02-03") },
      counts: { turns: 3, agents: 2, events: (await journal(colony.swarm)).length },
      usage: { modelCalls: 3 }
    })
    expect(snapshot.agents.map(({ summary }) => summary)).toEqual(["Mapped.", "Carried on."])
  })

  test("merges a run's root field by field, and tells every founder the goal and the protocol", async () => {
    const colony = await colonyOf({
      root: { name: "queen", role: "leader", prompt: "Lead." },
      members: [member("a")],
      protocolAppendix: "Write in French."
    })
    const snapshot = await colony.finish({ root: { prompt: "Rule.", role: undefined } })
    expect(snapshot.agents[0]).toMatchObject({ name: "queen", role: "leader", isRoot: true })
    const [[queen], [a]] = [colony.seenBy("queen"), colony.seenBy("a")]
    expect([queen.messages, a.messages]).toEqual([
      [expect.stringMatching(/^Rule\.[^]*Map the cave/)],
      [expect.stringMatching(/^Look around\.[^]*Map the cave/)]
    ])
    expect(a.request.instructions).toContain(`${Colony.defaultProtocol}\n\nWrite in French.`)
  })

  test("gives tools to all, or to one", async () => {
    const tool = { description: "", execute: () => "ok" }
    const colony = await colonyOf({ tools: { all: tool }, members: [member("a", { tools: { own: tool } })] })
    await colony.finish()
    const namesOf = (name) => colony.seenBy(name)[0].request.tools.map((each) => each.name)
    expect([namesOf("root"), namesOf("a")]).toEqual([
      [...Colony.verbs, "all"],
      [...Colony.verbs, "all", "own"]
    ])
  })

  test("takes turns at the same time", async () => {
    const names = Array.from({ length: 10 }, (_, index) => `m${index}`)
    const [all, waiting] = [gate(), new Set()]
    const meet = ({ name }) => (waiting.add(name).size === 11 && all.open(), all.then(() => calls(done())))
    const colony = await colonyOf({ members: names.map((name) => member(name)), scripts: { others: meet } })
    expect((await colony.finish()).counts.turns).toBe(11)
  })

  test("shares few slots among busy members", async () => {
    const colony = await colonyOf({
      concurrency: 1,
      maxTotalTurns: 24,
      members: [member("a")],
      scripts: { others: busy }
    })
    expect((await colony.finish()).agents.map(({ turns }) => turns)).toEqual([12, 12])
  })

  test("calls back for each event and each turn, and outlives a callback that throws", async () => {
    const [events, turns] = [[], []]
    const colony = await colonyOf({ scripts: { root: [busy] } })
    const snapshot = await colony.finish({
      onEvent: ({ sequence }) => {
        if (events.push(sequence) === 2) throw new Error("Oops.")
      },
      onTurn: (turn) => turns.push([turn.agent, turn.calls[0].name])
    })
    expect(events).toEqual(Array.from({ length: snapshot.counts.events }, (_, index) => index + 1))
    expect(turns).toEqual([
      ["root", "list_channels"],
      ["root", "complete"]
    ])
  })

  test("runs as an Effect service, on a worker, with the services of its tools", async () => {
    class Lamp extends Context.Tag("Lamp")<Lamp, string>() {}
    const Cave = Colony.define({
      name: "cave",
      pollInterval: 25,
      tools: { look: { description: "", execute: () => Lamp } }
    })
    const model = cast({ root: [calls(["look"]), ({ replies }) => calls(done(replies[0]))] })
    const snapshot = await Effect.flatMap(Cave, (colony) => colony.enqueue("Look.", key)).pipe(
      Effect.flatMap((run) => run.result),
      Effect.provide(Layer.provideMerge(Worker.layer([Cave.definition]), Cave.layer)),
      Effect.provide([MemoryStore.layer, Model.layer(model), Layer.succeed(Lamp, "light")]),
      Effect.runPromise
    )
    expect(snapshot.output).toBe("light")
  })

  test("has a librarian with the same tools as anyone", async () => {
    const create = (name) => ["create_channel", { name, purpose: "Maps", force: true }]
    const tidy = ({ replies: [listed] }) =>
      listed?.channels?.length === 3
        ? calls(["merge_channels", { from: "map", to: "maps" }], ["idle"])
        : listed?.channels
          ? idle
          : busy
    const colony = await colonyOf({
      members: [Colony.librarian()],
      scripts: { root: [calls(create("maps"), create("map"))], librarian: tidy }
    })
    const snapshot = await colony.finish()
    expect(snapshot.channels).toContainEqual(expect.objectContaining({ name: "maps", aliases: ["map"] }))
    expect(colony.seenBy("librarian")[0].request.tools.map(({ name }) => name)).toEqual(Colony.verbs)
  })
})

describe("the end", () => {
  test("at the turn limit is partial, and a member has no step limit of its own", async () => {
    const colony = await colonyOf({
      maxTotalTurns: 120,
      members: [member("a", dozing)],
      scripts: { root: busy, a: idle }
    })
    const snapshot = await colony.finish()
    expect(snapshot).toMatchObject({ status: "partial", reason: "turn_limit", counts: { turns: 120 } })
    expect(statuses(snapshot)).toEqual({ root: "failed", a: "completed" })
  })

  test.each([
    [{ maxTotalTurns: 5 }, "turn_limit"],
    [{ budget: { modelCalls: 5 } }, "budget"]
  ])("by %j is partial unless the root had completed", async (limit, reason) => {
    const cut = await (await colonyOf({ ...limit, members: [member("a")], scripts: { others: busy } })).finish()
    expect(cut).toMatchObject({ status: "partial", reason, usage: { modelCalls: 5 } })
    const late = await (await colonyOf({ ...limit, members: [member("a")], scripts: { a: busy } })).finish()
    expect(late).toMatchObject({ status: "completed", reason, output: "Done.", usage: { modelCalls: 5 } })
  })

  test("by cancellation stops everyone", async () => {
    const colony = await colonyOf({ members: [member("a", dozing)], scripts: { root: never, a: idle } })
    const run = await colony.start()
    await waitFor(colony.swarm, fallsAsleep("a"))
    await run.cancel()
    const snapshot = await run.result
    expect([snapshot.reason, statuses(snapshot)]).toEqual(["cancelled", { root: "cancelled", a: "cancelled" }])
  })

  test("at a limit can be rerun, with the conversations kept", async () => {
    const colony = await colonyOf({ maxTotalTurns: 2, scripts: { root: [busy, busy, calls(done("At last."))] } })
    expect((await colony.finish()).status).toBe("partial")
    const fork = await colony.attach(await colony.swarm.rerun(key))
    expect(await fork.result).toMatchObject({ status: "completed", reason: "done", output: "At last." })
    expect(colony.seenBy("root").map(({ turn }) => turn)).toEqual([0, 1, 2])
  })
})

describe("an operator", () => {
  /** A colony whose root is inside its first turn until `go` opens. */
  const live = async ({ root = [], scripts, ...options } = {}) => {
    const [world, inside, go] = [await open(), gate(), gate()]
    const [first = busy, ...rest] = root
    const colony = world.colony({
      ...options,
      scripts: { root: [() => (inside.open(), go.then(() => first)), ...rest], ...scripts }
    })
    const run = await colony.start()
    await inside
    return { colony, go, run, world, elsewhere: await world.colony(options).attach(key) }
  }

  test("reaches an agent before its next turn, and wakes a sleeper", async () => {
    const { colony, elsewhere, go, run } = await live({ members: [member("a", dozing)], scripts: { a: [idle] } })
    await waitFor(colony.swarm, fallsAsleep("a"))
    await elsewhere.message("a", "Wake up.")
    await elsewhere.message("root", "Hurry.")
    go.open()
    expect((await run.result).reason).toBe("done")
    expect(["a", "root"].map((name) => colony.seenBy(name)[1].messages.join())).toEqual([
      expect.stringContaining("Wake up."),
      expect.stringContaining("Hurry.")
    ])
  })

  test("spawns an agent, which tier weights leave alone", async () => {
    const { elsewhere, go, run } = await live({ tierWeights: { light: 1 }, maxAgents: 2 })
    const { name } = await elsewhere.spawn({ role: "guest", prompt: "Visit." })
    expect((await rejection(elsewhere.spawn(member("b")))).message).toContain("Raise maxAgents first")
    await elsewhere.configure({ maxAgents: 3 })
    await elsewhere.spawn(member("b"))
    go.open()
    expect((await run.result).agents.slice(1)).toMatchObject([
      { name, role: "guest", tier: undefined, status: "completed" },
      { name: "b", status: "completed" }
    ])
  })

  test("pauses a colony, whose result keeps waiting, and the change is journaled", async () => {
    const { colony, elsewhere, go, run } = await live()
    let isOver = false
    const result = run.result.finally(() => (isOver = true))
    await elsewhere.configure({ paused: true, protocolAppendix: "Be brief." }, { by: "desk" })
    go.open()
    await waitFor(colony.swarm, fallsAsleep("root"))
    const paused = await elsewhere.snapshot()
    expect([isOver, paused.status, agent(paused, "root").waitingFor]).toEqual([
      false,
      "running",
      "the colony to be unpaused"
    ])
    await elsewhere.configure({ paused: false })
    expect((await result).status).toBe("completed")
    expect(colony.seenBy("root")[1].request.instructions).toContain("Be brief.")
    expect(await journal(colony.swarm)).toContainEqual(
      expect.objectContaining({ type: "colony:run.configured", by: "desk" })
    )
  })

  test("points a tier at another model, which gets the whole history", async () => {
    const [inside, go] = [gate(), gate()]
    const other = cast({}, { id: "other", provider: "elsewhere" })
    const colony = await colonyOf({
      root: { tier: "heavy" },
      models: [other],
      scripts: { root: [() => (inside.open(), go.then(() => busy))] }
    })
    const run = await colony.start()
    await inside
    expect((await rejection(run.configure({ tiers: { heavy: "gpt" } }))).message).toContain('no model named "gpt"')
    await run.configure({ tiers: { heavy: other } })
    go.open()
    expect((await run.result).agents[0]).toMatchObject({ tier: "heavy", model: "other" })
    expect(other.seenBy("root")[0].request.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"])
  })

  test("can raise the turn limit from a process that has only the store, and cannot loosen the budget", async () => {
    const { colony, go, run, world } = await live({ maxTotalTurns: 1, root: [busy, busy] })
    await Effect.flatMap(Runs.Runs, (runs) => runs.request(key, Colony.configure({ maxTotalTurns: 3 }))).pipe(
      Effect.provide(Runs.layer({ facets: [ColonyState.facet] })),
      Effect.provide(world.services),
      Effect.runPromise
    )
    expect((await rejection(run.configure({ budget: { usd: 9 } }))).message).toContain("budget")
    go.open()
    expect((await run.result).reason).toBe("done")
    expect(colony.seenBy("root")).toHaveLength(3)
  })

  test("delays turns with a timer that holds no slot", async () => {
    const colony = await colonyOf({
      turnDelay: 40,
      concurrency: 1,
      members: [member("a")],
      scripts: { others: [busy] }
    })
    await colony.finish()
    const events = await journal(colony.swarm)
    const of = (type) => events.filter((event) => event.type === type && event.taskId === "root")
    const waits = of("colony:turn.started").map(
      ({ timestamp }, index) => timestamp - of("task.waiting")[index].timestamp
    )
    expect(waits.map((wait) => wait >= 40)).toEqual([true, true])
    expect(events.findLast(fallsAsleep("a")).reason).toBe("the turn delay")
  })
})

describe("bad input", () => {
  const define = (options) => () =>
    createColony({ name: "c", store: MemoryStore.layer, model: Model.layer(cast({})), ...options })

  test.each([
    [{ maxAgents: 0 }, /maxAgents/],
    [{ maxTurns: 5 }, /maxTurns/],
    [{ claimTtl: "soon" }, /claimTtl: Expected a duration/],
    [{ tiers: { huge: cast({}) } }, /huge/],
    [{ tiers: { light: "gpt" } }, /no model "gpt"/],
    [{ members: [{ role: "r" }] }, /member at index 0: prompt/],
    [{ root: { subscriptions: [{ types: ["posts"] }] } }, /The root: subscriptions/],
    [{ tools: { post: { description: "" } } }, /name of a colony's verb/]
  ])("in a definition is refused at once: %j", (options, fault) => expect(define(options)).toThrow(fault))

  test("to a run stores nothing", async () => {
    const colony = await colonyOf({ members: [member("a")] })
    expect((await rejection(colony.run(" ", key))).message).toContain("The goal")
    expect((await rejection(colony.start({ root: { name: "a" } }))).message).toContain('already named "a"')
    expect((await colony.swarm.list()).items).toEqual([])
  })
})
