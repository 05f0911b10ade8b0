import { RateLimited } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import {
  ask,
  call,
  holding,
  keys,
  many,
  noting,
  one,
  other,
  outputOf,
  pass,
  passBy,
  processOf,
  reducing,
  resultsIn,
  test
} from "./support.ts"

const only = (key) => ({ key, concurrency: 1 })

const calling = (name) => (request) => (request.messages.length === 1 ? call(name) : "Done.")

test("a nested call reuses the permit around it, and still counts toward the rate", function* () {
  const times = []
  const rateLimit = { ...only("k"), requests: 1, per: "2 seconds" }
  const tools = { act: { description: "", rateLimit, execute: () => noting(times) } }
  const swarm = yield* processOf({ agents: { a: { rateLimit, tools } }, script: calling("act") })
  const run = yield* swarm.start(ask)
  yield* passBy(2500)
  expect([(yield* run.result).run.status, times]).toEqual(["completed", [2100]])
})

test("a call within a permit does not wait behind a task that waits for that permit", function* () {
  const rateLimit = { ...only("k"), requests: 10, per: 1000 }
  const tools = { act: { description: "", rateLimit, execute: () => 1 } }
  const swarm = yield* processOf({ agents: { a: { rateLimit, tools } }, script: calling("act") })
  const run = yield* swarm.start(many(2, ask[0]))
  yield* passBy(1000, 100)
  expect((yield* run.result).run.status).toBe("completed")
})

test("one permit serves one call within it at a time", function* () {
  const times = []
  const tools = { act: { description: "", rateLimit: only("k"), execute: () => Effect.delay(noting(times), 100) } }
  const script = [{ toolCalls: [{ name: "act" }, { name: "act" }, { name: "act" }] }, "Done."]
  const swarm = yield* processOf({ agents: { a: { rateLimit: only("k"), tools } }, script })
  yield* swarm.start(ask)
  yield* passBy(300, 100)
  expect(times).toEqual([100, 200, 300])
})

test("a call within a permit waits while that key is held back", function* () {
  const times = []
  const refusal = new RateLimited({ message: "Slow down.", retryAfter: 3000 })
  const tools = {
    act: { description: "", rateLimit: only("k"), execute: () => Effect.zipRight(noting(times), refusal) }
  }
  const script = [call("act"), call("act"), "Done."]
  const swarm = yield* processOf({ agents: { a: { rateLimit: only("k"), tools } }, script })
  yield* swarm.start(ask)
  yield* passBy(5000)
  expect(times[1]).toBeGreaterThanOrEqual(3000)
})

test("a handler keeps its permit while a step works beside a call that waits", function* () {
  yield* holding("model")
  const execute = (_, { generate, step }) =>
    Effect.all([step("work", () => Effect.sleep(3000)), generate({ prompt: "Go." })], { concurrency: 2 })
  const swarm = yield* reducing(execute, { rateLimit: only("host") }, { model: { rateLimit: only("model") } })
  yield* swarm.start()
  yield* passBy(2000)
  expect((yield* keys).host).toEqual([1, 0])
  yield* passBy(2000)
  expect((yield* keys).host).toBeUndefined()
})

test("calls that nest two keys in opposite orders both finish", function* () {
  const agent = (outer, inner) => ({
    rateLimit: only(outer),
    tools: { act: { description: "", rateLimit: only(inner), execute: () => Effect.sleep(100) } }
  })
  const swarm = yield* processOf({
    agents: { a: agent("x", "y"), b: agent("y", "x") },
    script: calling("act"),
    model: { latency: 100 }
  })
  const run = yield* swarm.start([...ask, { id: "u", agent: "b", prompt: "Go." }])
  yield* passBy(1000, 100)
  expect([(yield* run.result).run.status, yield* keys]).toEqual(["completed", {}])
})

for (const replay of ["safe", "manual"]) {
  test(`a ${replay} reducer gives its permit back while its model call waits, and has it again for the call`, function* () {
    const [holder, seen, times] = [yield* holding("model"), [], []]
    const execute = (_, { generate }) => Effect.zipRight(noting(times), generate({ prompt: "Go." }))
    const swarm = yield* reducing(
      execute,
      { replay, rateLimit: { ...only("host"), requests: 1, per: "1 hour" } },
      { script: () => Effect.map(keys, (now) => (seen.push(now), "Hi.")), model: { rateLimit: only("model") } }
    )
    const run = yield* swarm.start()
    expect((yield* keys).host).toBeUndefined()
    yield* passBy(2000, 1000)
    yield* holder.cancel(other)
    expect(outputOf(yield* run.result, "t")).toBe("Hi.")
    expect([seen, times.length]).toEqual([[{ host: [1, 0], model: [1, 0] }], replay === "safe" ? 2 : 1])
  })
}

test("an agent keeps its permit while one call works and another waits", function* () {
  const holder = yield* holding("busy")
  const tools = {
    slow: { description: "", execute: () => Effect.sleep(3000) },
    held: { description: "", rateLimit: only("busy"), execute: () => 1 }
  }
  const script = [{ toolCalls: [{ name: "held" }, { name: "slow" }] }, "Done."]
  const swarm = yield* processOf({ agents: { a: { rateLimit: only("own"), tools } }, script })
  const run = yield* swarm.start(ask)
  yield* passBy(2000, 1000)
  expect((yield* keys).own).toEqual([1, 0])
  expect((yield* swarm.after(passBy(3000, 1000))).status).toBe("waiting")
  expect((yield* keys).own).toBeUndefined()
  yield* holder.cancel(other)
  expect((yield* run.result).run.status).toBe("completed")
})

test("a handler that stops waiting for a call has its permit back before it goes on", function* () {
  yield* holding("model")
  const execute = (_, { generate }) => Effect.zipRight(Effect.timeoutOption(generate({ prompt: "Go." }), 500), keys)
  const swarm = yield* reducing(execute, { rateLimit: only("host") }, { model: { rateLimit: only("model") } })
  const run = yield* swarm.start()
  yield* pass(500)
  expect(outputOf(yield* run.result, "t")).toEqual({ host: [1, 0], model: [1, 0] })
})

test("a holder that sleeps or waits for a person gives its permit back, and is not counted again", function* () {
  const rateLimit = { ...only("k"), requests: 2, per: "1 second" }
  const times = []
  const execute = (_, { sleep }) => Effect.zipRight(sleep("nap", 10_000), noting(times))
  const swarm = yield* reducing(execute, { rateLimit })
  yield* swarm.start(many(2, one[0]))
  yield* passBy(3000)
  expect(yield* keys).toEqual({})
  yield* passBy(9000, 500)
  expect(times).toHaveLength(2)

  const tools = { pay: { description: "", needsApproval: true, execute: () => 1 } }
  const asking = yield* processOf({ agents: { a: { rateLimit, tools } }, script: [call("pay")] })
  expect((yield* (yield* asking.start(ask, other)).result).run.status).toBe("suspended")
  expect(yield* keys).toEqual({})
})

test("a nested agent keeps its own limit, which needs a key if the agent has no name", function* () {
  const times = []
  const execute = (_, { input, runAgent }) => runAgent({ rateLimit: { ...input, concurrency: 1 } }, { prompt: "Go." })
  const swarm = yield* reducing(execute, {}, { script: () => noting(times), model: { latency: 100 } })
  const run = yield* swarm.start([...many(2, { reducer: "r", input: { key: "k" } }), { ...one[0], input: {} }])
  yield* passBy(300, 100)
  expect([times, (yield* run.result).tasks[2].error.message]).toEqual([
    [0, 100],
    expect.stringContaining("needs a key")
  ])
})

test("a holder that can't be parked gives its permit to the child that it waits for", function* () {
  const leaf = yield* reducing(() => "leaf", { rateLimit: only("k") }, { name: "leaf" })
  const start = (_, { runChild }) => Effect.zipRight(runChild("leaf", leaf.definition, { tasks: one }), keys)
  const agent = { tools: { start: { description: "", execute: start } } }
  const requests = []
  const script = (request) => (requests.push(request), calling("start")(request))
  const swarm = yield* reducing(
    (_, { runAgent }) => runAgent(agent, { prompt: "Go." }),
    { rateLimit: only("k") },
    { script }
  )
  yield* swarm.start()
  expect((yield* swarm.after(passBy(2000, 500))).status).toBe("completed")
  expect(JSON.parse(resultsIn(requests[1])[0].text)).toEqual({ k: [1, 0] })
})

test("a holder that waits for a tool's own concurrency gives its permit to the call that has that", function* () {
  const act = {
    description: "",
    concurrency: 1,
    execute: (_, { generate }) => Effect.delay(generate({ prompt: "Go.", model }), 200)
  }
  const model = ScriptedModel.make(() => "Hi.", { rateLimit: only("k") })
  const agents = { a: { tools: { act } }, holder: { rateLimit: only("k"), tools: { act } } }
  const swarm = yield* processOf({ agents, script: calling("act") })
  const run = yield* swarm.start([...ask, { id: "u", agent: "holder", prompt: "Go.", delay: 100 }])
  yield* passBy(600, 100)
  expect((yield* swarm.get(run)).run.status).toBe("completed")
})
