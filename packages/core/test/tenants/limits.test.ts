import { ModelUnavailable, PermitStore, RateLimited, StoreError, Swarm, TaskRunner } from "@effect-swarm/core"
import { Models } from "@effect-swarm/models"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Stream } from "effect"
import {
  ask,
  call,
  holding,
  key,
  keys,
  many,
  noting,
  one,
  other,
  outputOf,
  pass,
  passBy,
  peakOf,
  processOf,
  reducing,
  resultsIn,
  statuses,
  test,
  workerOf
} from "./support.ts"

test("three processes keep one rate, and spread it over its window", function* () {
  const times = []
  const options = { agents: { a: {} }, script: () => noting(times), model: { rateLimit: { requests: 5, per: 1000 } } }
  for (const runId of ["a", "b", "c"]) yield* (yield* processOf(options)).start(many(10, ask[0]), { runId })
  yield* passBy(6600, 100)
  expect([times.length, peakOf(times, 1000), peakOf(times, 200)]).toEqual([30, 5, 1])
  expect(yield* keys).toEqual({})
})

test("tokens are taken by estimate and settled to the usage", function* () {
  const times = []
  const usage = { inputTokens: 50, outputTokens: 50 }
  const model = { maxOutputTokens: 300, rateLimit: { tokens: 1000, per: "10 seconds" } }
  const swarm = yield* processOf({ agents: { a: {} }, script: () => noting(times, { text: "Hi.", usage }), model })
  yield* swarm.start(many(12, ask[0]))
  yield* passBy(20_000, 500)
  expect([times.length, peakOf(times, 10_000)]).toEqual([12, 7])
})

test("an agent's tokens are those of its model calls, and a call past the whole allowance goes alone", function* () {
  const times = []
  const script = () => noting(times, { text: "Hi.", usage: { inputTokens: 100, outputTokens: 100 } })
  const swarm = yield* processOf({ agents: { a: { rateLimit: { tokens: 100, per: "2 seconds" } } }, script })
  const run = yield* swarm.start(many(2, ask[0]))
  yield* passBy(5000)
  expect((yield* run.result).run.status).toBe("completed")
  expect(times[1] - times[0]).toBeGreaterThan(4000)
})

test("a 429 holds back every process once, and they come back one by one", function* () {
  const times = []
  const error = new ModelUnavailable({ message: "Slow down.", retryAfter: 4000 })
  const script = () => Effect.map(noting(times), (text) => (times.length <= 2 ? { error, latency: 10 } : text))
  const options = { agents: { a: {} }, script, model: { retry: {}, rateLimit: { concurrency: 20 } } }
  const swarms = [yield* processOf(options), yield* processOf(options)]
  yield* swarms[0].start(many(2, ask[0]))
  yield* pass(10)
  yield* swarms[1].start(many(4, ask[0]), other)
  yield* passBy(7000, 100)
  const later = times.slice(2)
  expect([later.length, later[0], peakOf(later, 150)]).toEqual([6, 4010, 1])
})

test("a tool that is RateLimited holds back its key", function* () {
  const times = []
  const refusal = new RateLimited({ message: "Slow down.", retryAfter: 3000 })
  const execute = () => Effect.flatMap(noting(times), (text) => (times.length === 1 ? refusal : Effect.succeed(text)))
  const tools = { search: { description: "", execute, rateLimit: { concurrency: 5 } } }
  const swarm = yield* processOf({ agents: { a: { tools } }, script: [call("search"), call("search"), "Done."] })
  yield* swarm.start(ask)
  yield* passBy(3500)
  expect(times).toEqual([0, 3000])
})

test("waiting between tries does not start their count again", function* () {
  const times = []
  const script = () => Effect.as(noting(times), { error: new ModelUnavailable({ message: "Down." }) })
  const model = { retry: { attempts: 3, delay: 0 }, rateLimit: { requests: 1, per: "3 seconds" } }
  const swarm = yield* processOf({ agents: { a: {} }, script, model })
  yield* swarm.start(ask)
  expect(yield* swarm.after(pass(1500))).toMatchObject({ status: "waiting", waitingFor: 'the limit "model:scripted"' })
  expect([(yield* swarm.after(passBy(10_000, 500))).status, times.length]).toEqual(["failed", 3])
})

test("a fallback's tries are counted through its waits too", function* () {
  const error = new ModelUnavailable({ message: "Down." })
  const down = (id) =>
    ScriptedModel.make(() => ({ error }), {
      id,
      retry: { attempts: 2, delay: 0 },
      rateLimit: { key: "k", requests: 1, per: 3000 }
    })
  const models = [down("first"), down("second")]
  const swarm = yield* processOf({ agents: { a: { model: Models.fallback(models) } } })
  yield* swarm.start(ask)
  expect((yield* swarm.after(passBy(20_000, 1000))).status).toBe("failed")
  expect(models.map(({ requests }) => requests.length)).toEqual([2, 2])
})

test("the wait for each slot counts for no timeout", function* () {
  const script = (_, index) => (index < 5 ? call("act") : "Done.")
  const tools = { act: { description: "", execute: () => 1 } }
  const swarm = yield* processOf({ agents: { a: { tools } }, script, model: { rateLimit: { requests: 10, per: 900 } } })
  yield* swarm.start([{ ...ask[0], timeout: 150 }])
  expect((yield* swarm.after(passBy(600, 50))).status).toBe("completed")
})

for (const [change, rateLimit] of [
  ["raised", { key: "k", requests: 100, per: 1000 }],
  ["removed", undefined],
  ["given another key", { key: "other", concurrency: 9 }]
]) {
  const waitingUnderOld = Effect.gen(function* () {
    const old = yield* reducing(() => 1, { rateLimit: { key: "k", requests: 1, per: 20_000 } })
    yield* old.start(many(4, one[0]))
    yield* old.crash
    return { reducers: { r: { execute: () => 1, rateLimit } }, pollInterval: 500 }
  })

  test(`once a limit is ${change}, one offer under the old one frees all that wait`, function* () {
    const swarm = yield* workerOf(yield* waitingUnderOld)
    yield* passBy(22_000, 2000)
    expect((yield* swarm.get(key)).run.status).toBe("completed")
  })

  test(`once a limit is ${change}, resume frees them at once`, function* () {
    const swarm = yield* processOf(yield* waitingUnderOld)
    yield* swarm.resume(key)
    yield* passBy(100, 50)
    expect((yield* swarm.get(key)).run.status).toBe("completed")
  })
}

test("a waiting task holds no slot, and the time counts for no timeout", function* () {
  const holder = yield* holding("k")
  const reducers = { r: { execute: () => 1, rateLimit: { key: "k", concurrency: 1 } }, free: { execute: () => 2 } }
  const swarm = yield* processOf({ reducers, concurrency: 1 })
  const run = yield* swarm.start([
    { ...one[0], timeout: 500 },
    { id: "u", reducer: "free" }
  ])
  expect(statuses(yield* swarm.get(key))).toEqual({ t: "waiting", u: "completed" })
  yield* pass(5000)
  yield* holder.cancel(other)
  expect((yield* run.result).tasks[0]).toMatchObject({ status: "completed", attempt: 1 })
})

test("a handler that can't be parked waits where it is, and says what for", function* () {
  const holder = yield* holding("k")
  let passes = 0
  const execute = (_, { generate }) => (passes++, generate({ prompt: "Go." }))
  const swarm = yield* reducing(execute, {}, { script: ["Hi."], model: { rateLimit: { key: "k", concurrency: 1 } } })
  const run = yield* swarm.start([{ ...one[0], timeout: 2000 }])
  expect(yield* swarm.after(passBy(5000, 1000))).toMatchObject({ status: "running", waitingFor: 'the limit "k"' })
  yield* holder.cancel(other)
  expect([outputOf(yield* run.result, "t"), passes]).toEqual(["Hi.", 1])
})

test("such a handler goes before its scope's parked tasks, whose offers its slot could keep waiting", function* () {
  const [holder, order] = [yield* holding("k"), []]
  const rateLimit = { key: "k", concurrency: 1 }
  const reducers = {
    r: { execute: () => void order.push("parked"), rateLimit },
    unsafe: { execute: (_, { generate }) => generate({ prompt: "Go." }) }
  }
  const script = () => (order.push("in place"), "Hi.")
  const swarm = yield* processOf({ reducers, concurrency: 1, script, model: { rateLimit } })
  const run = yield* swarm.start([...one, { id: "u", reducer: "unsafe" }])
  yield* holder.cancel(other)
  yield* run.result
  expect(order).toEqual(["in place", "parked"])
})

test("the wait of a call in a step counts for no timeout of the step", function* () {
  const holder = yield* holding("k")
  const execute = (_, { generate, step }) => step("ask", () => generate({ prompt: "Go." }), { timeout: 1000 })
  const swarm = yield* reducing(execute, {}, { script: ["Hi."], model: { rateLimit: { key: "k", concurrency: 1 } } })
  const run = yield* swarm.start()
  yield* passBy(3000, 1000)
  yield* holder.cancel(other)
  expect(outputOf(yield* run.result, "t")).toBe("Hi.")
})

test("a handler that is slow to get back to its call keeps the permit that it was woken for", function* () {
  const holder = yield* holding("k", { pollInterval: 500 })
  const execute = (_, { generate }) => Effect.delay(generate({ prompt: "Go." }), 3000)
  const swarm = yield* reducing(
    execute,
    { replay: "safe" },
    { script: ["Hi."], model: { rateLimit: { key: "k", concurrency: 1 } } }
  )
  yield* swarm.start()
  yield* passBy(5000, 1000)
  yield* holder.cancel(other)
  yield* passBy(2000, 1000)
  expect(yield* keys).toEqual({ k: [1, 0] })
  expect((yield* swarm.after(pass(1000))).status).toBe("completed")
})

test("a deadline ends the wait, and the task is known to have done nothing", function* () {
  yield* holding("k")
  const swarm = yield* reducing(() => 1, { rateLimit: { key: "k", concurrency: 1 }, policy: { deadline: 3000 } })
  yield* swarm.start()
  const { error } = yield* swarm.after(passBy(3000, 1000))
  expect([error._tag, error.uncertain]).toEqual(["PolicyViolation", undefined])
  expect(yield* keys).toEqual({ k: [1, 0] })
})

test("an unsafe task that is cut off before it has its permit needs no person", function* () {
  const holder = yield* holding("k")
  const options = { rateLimit: { key: "k", concurrency: 1 } }
  let isDead = false
  const dead = new StoreError({ message: "Gone.", transient: false })
  const first = yield* processOf({ reducers: { r: { execute: () => 1, ...options } } }, (store) => ({
    commit: (...args) => (isDead ? dead : store.commit(...args))
  }))
  yield* first.start()
  isDead = true
  yield* first.crash
  yield* holder.cancel(other)
  const run = yield* (yield* reducing(() => 2, options)).resume(key)
  expect((yield* run.result).tasks[0]).toMatchObject({ result: { output: 2 }, attempt: 1 })
})

test("cancelling gives back every place in line, and a fork and an import get places of their own", function* () {
  const holder = yield* holding("k")
  const swarm = yield* reducing(() => 1, { rateLimit: { key: "k", concurrency: 1 } })
  yield* swarm.start(many(8, one[0]))
  yield* pass(1000)
  const fork = yield* swarm.fork(key, { runId: "fork" })
  yield* passBy(2000, 1000)
  const lines = yield* Stream.runCollect(swarm.export(key))
  expect(yield* keys).toEqual({ k: [1, 16] })
  yield* swarm.cancel(key)
  yield* pass()
  expect(yield* keys).toEqual({ k: [1, 8] })
  yield* swarm.delete(key)
  yield* swarm.import(Stream.fromChunk(lines))
  const [copy] = yield* swarm.recover()
  yield* holder.cancel(other)
  for (const run of [fork, copy]) expect((yield* run.result).run.status).toBe("completed")
  expect(yield* keys).toEqual({})
})

test("scopes take turns at a key", function* () {
  const [holder, order] = [yield* holding("k"), []]
  const swarm = yield* reducing((_, { scope }) => void order.push(scope), { rateLimit: { key: "k", concurrency: 1 } })
  const runs = [
    yield* swarm.start(many(5, one[0]), { scope: "a" }),
    yield* swarm.start(many(2, one[0]), { scope: "b" })
  ]
  yield* holder.cancel(other)
  yield* Effect.forEach(runs, (run) => run.result)
  expect(order.join("")).toBe("ababaaa")
})

test("a batch of agents that waits for its model does not start them all", function* () {
  const swarm = yield* processOf({
    agents: { a: {} },
    concurrency: 2,
    script: () => "Done.",
    model: { rateLimit: { requests: 1, per: "1 minute" } }
  })
  yield* swarm.start(many(50, ask[0]))
  yield* passBy(2000, 1000)
  const { run, tasks } = yield* swarm.get(key)
  expect(run.counts).toMatchObject({ completed: 1, waiting: 3, pending: 46 })
  expect(tasks.at(-1).waitingFor).toBe('the limit "model:scripted"')
})

test("a permit that can't be renewed stops its work, and nothing else of the run", function* () {
  const permits = yield* PermitStore.PermitStore
  let isDown = false
  const exchange = (operations) => (isDown ? Effect.never : permits.exchange(operations))
  const reducers = {
    r: { execute: () => Effect.never, rateLimit: { concurrency: 1 } },
    free: { execute: () => Effect.never }
  }
  const swarm = yield* Effect.provideService(processOf({ reducers, leaseTtl: 3000 }), PermitStore.PermitStore, {
    ...permits,
    exchange
  })
  yield* swarm.start([...one, { id: "u", reducer: "free" }])
  expect((yield* swarm.after(passBy(6000, 1000))).status).toBe("running")
  isDown = true
  yield* passBy(3000, 1000)
  expect(statuses(yield* swarm.get(key))).toEqual({ t: "needs_reconciliation", u: "running" })
  isDown = false
  yield* passBy(5000, 1000)
})

test("with no limit set, the store of permits is never called", function* () {
  const swarm = yield* Effect.provideService(
    processOf({
      agents: { a: { tools: { act: { description: "", execute: () => 1 } } } },
      script: [call("act"), "Done."]
    }),
    PermitStore.PermitStore,
    { exchange: () => Effect.die("It was called.") }
  )
  expect((yield* (yield* swarm.start(ask)).result).run.status).toBe("completed")
})

test("a limit with no store for it fails the task, and says what to provide", function* () {
  const made = reducing(() => 1, { rateLimit: { concurrency: 1 } })
  const swarm = yield* Effect.mapInputContext(made, Context.omit(PermitStore.PermitStore))
  expect((yield* swarm.after(swarm.start())).error.message).toContain("needs a PermitStore")
})

test("a key function that fails or gives no key fails a task, and is told to a tool's model", function* () {
  const requests = []
  const tools = {
    get: { description: "", execute: () => 1, rateLimit: { key: () => new URL("no").host, concurrency: 1 } }
  }
  const swarm = yield* processOf({
    reducers: { r: { execute: () => 1, rateLimit: { key: ({ input }) => input?.host, concurrency: 1 } } },
    agents: { a: { tools } },
    script: (request, index) => (requests.push(request), index === 0 ? call("get") : "Done.")
  })
  const { tasks } = yield* (yield* swarm.start([...one, { ...ask[0], id: "u" }])).result
  expect(tasks[0].error).toMatchObject({ _tag: "InvalidInput", message: expect.stringContaining("must give a string") })
  expect(resultsIn(requests[1])[0].text).toContain("The key function of its rateLimit threw")
})

test("a limit on a model that stands for others is refused, as it would hold nothing", function* () {
  const model = { id: "router", generate: () => {}, route: (each) => each(model), rateLimit: { concurrency: 1 } }
  const swarm = yield* processOf({ agents: { a: { model } } })
  expect((yield* swarm.after(swarm.start(ask))).error.message).toContain("give its rateLimit to each of them")
})

it("a limit on a tool that a client runs is refused", () => {
  const tools = { pick: { description: "", rateLimit: { concurrency: 1 } } }
  expect(() => Swarm.define({ name: "test", agents: { a: { tools } } })).toThrow("a client runs it")
})

test("a runner whose code has no limit yet still says that the work has begun", function* () {
  const runner = yield* reducing(() => Effect.never)
  const run = (attempt, port) => Effect.zipRight(runner.host.start(attempt, port).ended, Effect.never)
  const options = { rateLimit: { concurrency: 1 } }
  const driver = yield* Effect.provideService(
    reducing(() => 1, options),
    TaskRunner.TaskRunner,
    {
      open: () => Effect.succeed({ run })
    }
  )
  yield* driver.start()
  yield* driver.crash
  const next = yield* reducing(() => 1, options)
  expect((yield* next.after(next.resume(key))).status).toBe("needs_reconciliation")
})

it.each([
  [{}, "Expected concurrency, requests or tokens"],
  [{ concurrency: 1, per: "1 minute" }, "beside per"],
  [{ requests: 0 }, "requests"],
  [{ request: 5 }, "request"],
  [{ key: "", concurrency: 1 }, "key"]
])("the rateLimit %j is refused", (rateLimit, words) =>
  expect(() => Swarm.define({ name: "test", reducers: { r: { execute: () => 1, rateLimit } } })).toThrow(words)
)
