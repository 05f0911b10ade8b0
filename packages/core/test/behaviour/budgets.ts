import { ModelReplyLost, ModelUnavailable, SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schedule } from "effect"
import { setTimeout as sleep } from "node:timers/promises"
import { ask, call, entry, gate, journal, key, never, rejection, resultsIn, statuses, waitFor } from "../support.ts"

const tools = { tick: { description: "", execute: () => 1 } }
const endless = { agents: { a: { tools } }, script: () => call("tick") }
const many = (count) => Array.from({ length: count }, (_, n) => ({ ...ask[0], id: `t${n}` }))
const price = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75, reasoning: 20 }
const small = { text: "ok", usage: { inputTokens: 5, outputTokens: 5 }, latency: 2 }

export const budgets = (open) => {
  it("prices cached and reasoning tokens as such, and reports usage by task, model and run", async () => {
    const usage = {
      inputTokens: 1000,
      cacheReadTokens: 600,
      cacheWriteTokens: 100,
      outputTokens: 50,
      reasoningTokens: 20
    }
    const swarm = (await open()).swarm({
      agents: { a: {} },
      model: { id: "m", price },
      script: () => ({ text: "ok", usage })
    })
    const snapshot = await swarm.finish(many(3))
    expect(entry(snapshot, "t0").usage).toMatchObject({ ...usage, usd: 0.002305, tokens: 1050, modelCalls: 1 })
    expect(snapshot.run.usage).toMatchObject({
      usd: 0.006915,
      modelCalls: 3,
      held: { usd: 0, tokens: 0, modelCalls: 0 }
    })
    expect(snapshot.run.usageByModel).toEqual({ m: snapshot.run.usage })
    expect((await swarm.list()).items[0].usage).toEqual({
      unknown: { usd: 0, tokens: 0, modelCalls: 0 },
      unpricedCalls: 0,
      usd: 0.006915,
      tokens: 3150,
      modelCalls: 3
    })
  })

  it.each([
    ["the definition's", 2, 9, 9],
    ["the run's", 9, 2, 9],
    ["the binding's", 9, 9, 2]
  ])("stops at %s budget when that is the narrowest, and does not retry", async (_, definition, run, binding) => {
    const swarm = (await open()).swarm({
      ...endless,
      budget: { modelCalls: definition },
      agents: { a: { tools, budget: { modelCalls: binding } } }
    })
    const snapshot = await swarm.finish([{ ...ask[0], retry: { attempts: 3, delay: 0 } }], {
      budget: { modelCalls: run }
    })
    expect(entry(snapshot, "t")).toMatchObject({
      attempt: 1,
      error: { _tag: "BudgetExceeded" },
      usage: { modelCalls: 2 }
    })
  })

  it.each([
    ["the run's", { budget: { tokens: 600 } }],
    ["a shared", { admission: [{ key: "org", limit: { tokens: 600 } }] }]
  ])("makes calls wait when only their neighbours' reservations fill %s budget", async (_, limits) => {
    let [live, peak] = [0, 0]
    const two = gate()
    const script = async () => {
      peak = Math.max(peak, ++live)
      if (live === 2) two.open()
      await two.then(() => sleep(2))
      live--
      return { ...small, latency: undefined }
    }
    const swarm = (await open()).swarm({ ...limits, concurrency: 20, agents: { a: {} }, script })
    expect((await swarm.finish(many(20))).run).toMatchObject({ status: "completed", usage: { tokens: 200 } })
    expect(peak).toBe(2)
  })

  it.each([
    ["the run's", { budget: { usd: 0.1 } }],
    ["a shared", { admission: [{ key: "org", limit: { usd: 0.1 } }] }]
  ])("lowers output limits to what %s budget has left, and takes no reply that this cut off", async (_, limits) => {
    const writing = (outputTokens, finish) => ({ text: "Words", finish, usage: { inputTokens: 10, outputTokens } })
    const script = ({ maxOutputTokens }, index) =>
      index < 2 ? writing(2000, "stop") : writing(maxOutputTokens, "length")
    const model = { price: { input: 3, output: 15 }, maxOutputTokens: 8192 }
    const swarm = (await open()).swarm({ ...limits, concurrency: 3, agents: { a: {} }, model, script })
    const { run, tasks } = await swarm.finish(many(3))
    const given = swarm.requests.map(({ maxOutputTokens }) => Math.floor(maxOutputTokens / 100))
    expect(given).toEqual([66, 46, 26])
    expect(tasks.map(({ error, result }) => error?._tag ?? result.output).toSorted()).toEqual([
      "BudgetExceeded",
      "Words",
      "Words"
    ])
    expect(tasks.find(({ error }) => error).error.message).toMatch(/^The reply was cut off at 2,6\d\d tokens/)
    expect(run.usage.usd).toBeLessThanOrEqual(0.1)
    expect(run.usage.usd).toBeGreaterThan(0.0999)
  })

  it("counts the estimate of a call whose usage never arrived, and nothing for one that was turned away", async () => {
    const script = [
      { error: new ModelUnavailable({ message: "429" }) },
      { error: new ModelReplyLost({ message: "reset" }) },
      { text: "ok", usage: null }
    ]
    const swarm = (await open()).swarm({ agents: { a: {} }, model: { retry: Schedule.recurs(2) }, script })
    const { usage } = (await swarm.finish(ask)).run
    expect(usage.unknown).toEqual({ usd: 0, tokens: usage.tokens, modelCalls: 2 })
    expect(usage.tokens).toBeGreaterThan(2 * 256)
  })

  it("keeps a reservation counted when its driver dies, and lets a changed definition only tighten", async () => {
    const world = await open()
    const first = world.swarm({ agents: { a: {} }, budget: { modelCalls: 1 }, script: never })
    await first.run({ ...key, tasks: [{ ...ask[0], replay: "safe" }] })
    await waitFor(first, "model.called")
    await first.close()
    const snapshot = await world.swarm({ agents: { a: {} }, budget: { modelCalls: 50 }, script: ["ok"] }).carryOn()
    expect(entry(snapshot, "t")).toMatchObject({
      error: { _tag: "BudgetExceeded" },
      usage: { unknown: { modelCalls: 1 } }
    })
  })

  it.each([{ budget: { usd: 1 } }, { admission: [{ key: "k", limit: { usd: 1 } }] }])(
    "refuses an unpriced model under %j",
    async (limits) => {
      const swarm = (await open()).swarm({ ...limits, agents: { a: {} } })
      expect(entry(await swarm.finish(ask), "t").error).toMatchObject({
        _tag: "PriceUnknown",
        message: expect.stringContaining("price: {")
      })
      expect(swarm.requests).toEqual([])
    }
  )

  it("fails closed when a usd limit comes after unpriced usage", async () => {
    const world = await open()
    const agents = { a: { tools: { client: { description: "" } } } }
    const [{ toolCallId }] = entry(
      await world.swarm({ agents, script: [call("client")] }).finish(ask),
      "t"
    ).pendingClientCalls
    const priced = world.swarm({ agents, model: { price }, budget: { usd: 100 }, script: ["ok"] })
    expect(entry(await priced.carryOn({ clientToolResults: { t: [{ toolCallId, output: 1 }] } }), "t").error._tag).toBe(
      "PriceUnknown"
    )
  })

  it("suspends until an explicit raise, which a resume under the old definition does not undo", async () => {
    const swarm = (await open()).swarm({ ...endless, budget: { modelCalls: 1 }, onBudget: "suspend" })
    expect(entry(await swarm.finish(ask), "t")).toMatchObject({
      status: "suspended",
      error: { _tag: "BudgetExceeded" }
    })
    expect((await swarm.carryOn({ budget: { modelCalls: 9 } })).run.usage.modelCalls).toBe(1)
    expect((await rejection(swarm.raiseBudget(key, { modelCalls: 0 }))).message).toContain("no raise")
    await swarm.raiseBudget(key, { modelCalls: 3 }, { by: "finance" })
    expect((await (await swarm.attach(key)).result).run.usage.modelCalls).toBe(3)
    expect((await swarm.carryOn({ raiseBudget: { modelCalls: 4 } })).run).toMatchObject({
      status: "suspended",
      usage: { modelCalls: 4 }
    })
    expect((await journal(swarm)).find(({ type }) => type === "budget.raised")).toMatchObject({
      by: "finance",
      limit: { modelCalls: 3 }
    })
  })

  it("charges a tool's cost before it runs", async () => {
    let runs = 0
    const tick = { description: "", cost: { usd: 0.4 }, execute: () => ++runs }
    const swarm = (await open()).swarm({
      ...endless,
      agents: { a: { tools: { tick } } },
      model: { price: { input: 0, output: 0 } },
      budget: { usd: 1 }
    })
    expect(entry(await swarm.finish(ask), "t")).toMatchObject({
      error: { _tag: "BudgetExceeded" },
      usage: { usd: 0.8 }
    })
    expect(runs).toBe(2)
  })

  it("keeps a tool's shared charge when its driver dies as the start is stored", async () => {
    const startsTool = ({ events }) => events.some(({ data }) => data.includes('"tool.started"'))
    const swarm = (await open()).swarm({
      ...endless,
      agents: { a: { tools: { tick: { ...tools.tick, cost: { usd: 0.4 } } } } },
      model: { price: { input: 0, output: 0 } },
      admission: [{ key: "org", limit: { usd: 1 } }],
      wrap: (store) => ({
        commit: (run, commit) =>
          Effect.tap(store.commit(run, commit), () => (startsTool(commit) ? Effect.die(new Error("crash")) : undefined))
      })
    })
    await rejection(swarm.finish(ask))
    expect([(await swarm.get(key)).run.usage.usd, (await swarm.readBudget({ key: "org" })).usd]).toEqual([0.4, 0.4])
  })

  it("charges no shared budget under a raise whose commit then fails", async () => {
    const [spent, raising] = [gate(), gate()]
    const execute = async (_, { generate }) => {
      await generate({ prompt: "One." })
      spent.open()
      await raising
      await generate({ prompt: "Two." })
    }
    let meanwhile
    const fail = Effect.gen(function* () {
      raising.open()
      yield* Effect.sleep(100)
      meanwhile = yield* Effect.promise(() => swarm.readBudget({ key: "org" }))
      return yield* Effect.die(new Error("crash"))
    })
    const raises = ({ events }) => events.some(({ data }) => data.includes('"budget.raised"'))
    const swarm = (await open()).swarm({
      reducers: { twice: { execute } },
      script: () => small,
      admission: [{ key: "org", limit: { modelCalls: 1 } }],
      wrap: (store) => ({ commit: (run, commit) => (raises(commit) ? fail : store.commit(run, commit)) })
    })
    const crashed = rejection(swarm.finish([{ id: "t", reducer: "twice" }]))
    await spent
    swarm.raiseBudget(key, { key: "org", modelCalls: 2 }).catch(() => {})
    await crashed
    expect(meanwhile.modelCalls).toBe(1)
  })

  it("charges shared budgets across runs, all or none, and warns once", async () => {
    const admission = (scope) => [
      { key: "org", limit: { modelCalls: 99 } },
      { key: scope, window: "month", limit: { modelCalls: 4 }, warnAt: 0.5 }
    ]
    const swarm = (await open()).swarm({ admission, concurrency: 1, agents: { a: {} }, script: () => small })
    await swarm.finish(many(3))
    const second = await swarm.finish(many(2), { runId: "second", onBudget: "suspend" })
    expect(statuses(second)).toEqual({ t0: "completed", t1: "suspended" })
    expect(entry(second, "t1").error.message).toContain('shared budget "acme"')
    expect(await swarm.readBudget({ key: "org" })).toEqual({ usd: 0, tokens: 40, modelCalls: 4 })
    const events = [...(await journal(swarm)), ...(await journal(swarm, second.run))]
    expect(events.filter(({ type }) => type === "budget.warned")).toMatchObject([
      { key: "acme", used: { modelCalls: 2 } }
    ])
    const raised = await swarm.carryOn({
      runId: "second",
      raiseBudget: { key: "acme", window: "month", modelCalls: 5 }
    })
    expect(raised.run.status).toBe("completed")
  })

  it("will not drive a run with shared budgets without their store", async () => {
    const world = await open()
    await world.swarm({ agents: { a: {} } }).enqueue({ ...key, tasks: ask, admission: [{ key: "k", limit: {} }] })
    const before = await world.head()
    const bare = createSwarm({
      name: "test",
      agents: { a: {} },
      store: Layer.succeed(SwarmStore.SwarmStore, world.store),
      model: ScriptedModel.layer([])
    })
    expect((await rejection(bare.resume(key))).message).toContain("BudgetStore")
    await bare.close()
    expect(await world.head()).toEqual(before)
  })

  it("offers only the tools, and takes only the steps, that every policy allows", async () => {
    const all = { a: tools.tick, b: tools.tick, c: tools.tick }
    const swarm = (await open()).swarm({
      policy: { tools: ["a", "b"], maxSteps: 5 },
      agents: { a: { tools: all, policy: { maxSteps: 2 }, providerTools: [{ id: "x.search", name: "search" }] } },
      script: [call("a"), "ok"]
    })
    await swarm.finish(ask, { policy: { tools: ["b", "c"] } })
    expect(
      swarm.requests.map((request) => [...request.tools, ...request.providerTools].map(({ name }) => name))
    ).toEqual([["b"], []])
    expect(resultsIn(swarm.requests[1])[0].text).toContain('no tool named "a"')
  })

  it.each([
    [{ needsApproval: ["pay"] }, "suspended"],
    [{ tools: [] }, "completed"],
    [{ models: [] }, "failed"],
    [{ deadline: new Date(0) }, "failed"]
  ])("holds a live agent to the tightened policy %j from its next call", async (policy, status) => {
    const reply = gate()
    let runs = 0
    const agents = { a: { tools: { pay: { description: "", execute: () => ++runs } } } }
    const swarm = (await open()).swarm({ agents, script: (_, index) => (index === 0 ? reply : "done") })
    await swarm.run({ ...key, tasks: ask })
    await waitFor(swarm, "model.called")
    const run = await swarm.resume({ ...key, policy })
    reply.open(call("pay"))
    const { attempt, status: ended } = entry(await run.result, "t")
    expect([ended, attempt, runs]).toEqual([status, 1, policy.models ? 1 : 0])
  })

  it("holds a live reducer's nested calls to a tightened policy", async () => {
    const tightened = gate()
    const swarm = (await open()).swarm({
      reducers: { r: { execute: (_, { generate }) => tightened.then(() => generate({ prompt: "" })) } }
    })
    await swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
    const run = await swarm.resume({ ...key, policy: { models: [] } })
    tightened.open()
    expect([entry(await run.result, "t").error._tag, swarm.requests]).toEqual(["PolicyViolation", []])
  })

  it.each([
    ["blackboard_post", { tools: [] }],
    ["blackboard_post", { needsApproval: ["blackboard_post"] }],
    ["blackboard_read", { tools: [] }]
  ])("keeps a live nested agent off the board: %s under the tightened policy %j", async (tool, policy) => {
    const [asked, tightened] = [gate(), gate()]
    const script = async () => {
      asked.open()
      await tightened
      return call(tool, { text: "Too late." })
    }
    const execute = (_, { runAgent }) =>
      runAgent({ blackboard: { read: "group", post: true }, maxSteps: 2 }, { prompt: "" })
    const swarm = (await open()).swarm({ reducers: { r: { execute } }, script })
    await swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
    await asked
    const run = await swarm.resume({ ...key, policy })
    tightened.open()
    const { error } = entry(await run.result, "t")
    expect([await swarm.readChannel(key, "main"), error._tag]).toEqual([[], "PolicyViolation"])
  })

  it("lets a reducer gather results past the deadline if it says so, but not call a model", async () => {
    const r = { execute: (_, { generate }) => generate({ prompt: "" }).then(undefined, ({ _tag }) => _tag) }
    const swarm = (await open()).swarm({ policy: { deadline: new Date(0) }, reducers: { r } })
    const { tasks } = await swarm.finish([
      { id: "a", reducer: "r" },
      { id: "b", reducer: "r", pastDeadline: true }
    ])
    expect(tasks).toMatchObject([{ status: "failed" }, { result: { output: "PolicyViolation" } }])
  })

  it("applies the limits of a run that only carries on with a stored one", async () => {
    const swarm = (await open()).swarm(endless)
    await swarm.enqueue({ ...key, tasks: ask })
    const again = () => swarm.finish(ask, { ifExists: "resume", policy: { needsApproval: ["tick"] } })
    const snapshot = await again()
    expect(entry(snapshot, "t").pendingApprovals).toHaveLength(1)
    expect((await again()).run.sequence).toBe(snapshot.run.sequence)
  })

  it.each([
    [false, "needs_reconciliation"],
    [true, "suspended"]
  ])(
    "never tells the model that a tool ran out of a budget that may be raised (idempotent: %s)",
    async (idempotent, status) => {
      const pay = {
        description: "",
        idempotent,
        execute: (_, { generate }) => generate({ prompt: "Write the receipt." })
      }
      const swarm = (await open()).swarm({
        agents: { a: { tools: { pay } } },
        budget: { modelCalls: 1 },
        onBudget: "suspend",
        script: [call("pay")]
      })
      expect(entry(await swarm.finish(ask), "t").status).toBe(status)
      expect((await journal(swarm)).map(({ type }) => type)).not.toContain("tool.finished")
    }
  )

  it.each([{ models: ["other"] }, { deadline: new Date(0) }, { deadline: 20 }])(
    "fails a task under the policy %j",
    async (policy) => {
      const swarm = (await open()).swarm({ policy, agents: { a: {} }, script: never })
      expect(entry(await swarm.finish([{ ...ask[0], retry: { attempts: 2 } }]), "t")).toMatchObject({
        attempt: 1,
        error: { _tag: "PolicyViolation" }
      })
    }
  )
}
