import { Models } from "@effect-swarm/models"
import { describe, expect, it } from "vitest"
import { ask, call, entry, gate, key, never, open, outputOf, rejection, tool, waitFor } from "./support.ts"

const serve = [{ id: "t", reducer: "serve" }]

const looping = { tools: { act: tool(() => "More.") }, maxSteps: 10 }

/** A reducer that runs this agent, and gives the tag and the budget of its error. */
const nesting = async (agent, script = () => call("act")) => {
  const execute = (_, { runAgent }) =>
    runAgent(agent, { prompt: "Go." }).then(String, ({ _tag, budget }) => [_tag, budget ?? null])
  return (await open()).swarm({ reducers: { serve: { execute, replay: "safe" } }, onBudget: "suspend", script })
}

describe("a nested agent's own limits", () => {
  it("its budget ends its calls, and waits for no raise", async () => {
    const swarm = await nesting({ ...looping, budget: { modelCalls: 2 } })
    expect([outputOf(await swarm.finish(serve), "t"), swarm.requests.length]).toEqual([["BudgetExceeded", "nested"], 2])
  })

  it("its budget counts what its tools cost, and the agents that they run", async () => {
    const delegating = { tools: { act: tool(async (_, { runAgent }) => runAgent(looping, { prompt: "Help." })) } }
    const swarm = await nesting({ ...delegating, budget: { modelCalls: 3 } })
    expect([outputOf(await swarm.finish(serve), "t"), swarm.requests.length]).toEqual([["BudgetExceeded", "nested"], 3])

    const free = { id: "free", provider: "", maxOutputTokens: 9, price: () => ({ input: 0, output: 0 }) }
    const model = {
      ...free,
      generate: () => ({ content: [{ type: "tool-call", name: "act", arguments: "{}" }], finish: "stop" })
    }
    const paying = await nesting({
      model,
      tools: { act: tool(() => "Paid.", { cost: { usd: 1 } }) },
      budget: { usd: 2.5 }
    })
    expect((await paying.finish(serve)).run.usage.usd).toBe(2)
  })

  it("its deadline stops it", async () => {
    const swarm = await nesting({ policy: { deadline: 20 } }, never)
    expect(outputOf(await swarm.finish(serve), "t")).toEqual(["PolicyViolation", null])
  })
})

it.each([
  [{ taskId: "t", key: "k", modelCalls: 9 }, "not both"],
  [{ window: "day", modelCalls: 9 }, "Give its key too"]
])("the raise %j, which would do nothing, is refused", async (raise, reason) => {
  const admission = [{ key: "k", limit: { modelCalls: 1 } }]
  const swarm = (await open()).swarm({
    agents: { a: looping },
    script: () => call("act"),
    onBudget: "suspend",
    admission
  })
  await swarm.finish(ask)
  expect((await rejection(swarm.raiseBudget(key, raise))).reason).toContain(reason)
})

it("a raise with no amounts lets a suspended task try again", async () => {
  const swarm = (await open()).swarm({
    agents: { a: looping },
    script: () => call("act"),
    onBudget: "suspend",
    budget: { modelCalls: 1 }
  })
  const { sequence } = (await swarm.finish(ask)).run
  await swarm.raiseBudget(key, {})
  expect((await (await swarm.attach(key)).result).run.status).toBe("suspended")
  const types = []
  for await (const { type } of swarm.events(key, { afterSequence: sequence, follow: false })) types.push(type)
  expect(types).toEqual(expect.arrayContaining(["task.requeued", "task.started", "task.suspended"]))
})

it("a call that waits under a rate limit costs nothing", async () => {
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: 10 } }
  const doGenerate = async () => ({
    content: [{ type: "text", text: "Hi." }],
    finishReason: { unified: "stop" },
    usage,
    warnings: []
  })
  const sdk = {
    specificationVersion: "v3",
    provider: "test",
    modelId: crypto.randomUUID(),
    supportedUrls: {},
    doGenerate,
    doStream: doGenerate
  }
  const model = Models.fromAiSdk(sdk, { price: { input: 1, output: 2 }, rateLimit: { requests: 1, per: "1 hour" } })
  const swarm = (await open()).swarm({ agents: { a: { model } }, concurrency: 20 })
  const handle = await swarm.run({
    ...key,
    tasks: Array.from({ length: 20 }, (_, id) => ({ ...ask[0], id: String(id) }))
  })
  await waitFor(swarm, "task.completed")
  await handle.cancel()
  expect((await handle.result).run.usage).toMatchObject({ usd: 0.00003, modelCalls: 1 })
})

describe("a reducer that is stopped in the middle", () => {
  const stopped = async (task, stop) => {
    const started = gate()
    const swarm = (await open()).swarm({
      reducers: { serve: { execute: () => (started.open(), never()) } },
      concurrency: 1
    })
    const handle = await swarm.run({
      ...key,
      tasks: [
        { ...serve[0], ...task },
        { id: "later", reducer: "serve", dependsOn: ["t"] }
      ]
    })
    await started
    await stop?.(handle)
    return handle.result
  }

  it("shows that its effect may have happened, unlike one that never began", async () => {
    const snapshot = await stopped({}, (handle) => handle.cancel())
    expect(entry(snapshot, "t")).toMatchObject({
      status: "cancelled",
      error: { uncertain: true, message: expect.stringContaining("may have happened") }
    })
    expect(entry(snapshot, "later").error).toBeUndefined()
    expect(entry(await stopped({ timeout: 200 }), "t").error).toMatchObject({ _tag: "TaskTimeout", uncertain: true })
  })

  it("shows nothing of the kind if it is safe", async () => {
    expect(entry(await stopped({ replay: "safe" }, (handle) => handle.cancel()), "t").error).toBeUndefined()
  })
})
