import { StoreError } from "@effect-swarm/core"
import { expect } from "@effect/vitest"
import { Clock, Effect } from "effect"
import { holding, key, many, noting, one, other, pass, passBy, processOf, test, workerOf } from "./support.ts"

const timing = { leaseTtl: 3000, pollInterval: 500 }

/** Gives the `wrap` that counts a store's calls. */
const counting =
  (calls, ...names) =>
  (store) =>
    Object.fromEntries(names.map((name) => [name, (...args) => (calls.push(name), store[name](...args))]))

test("runs that only retry give their places to a due one", function* () {
  const reducers = {
    flaky: { execute: () => Effect.fail("No."), retry: { attempts: 100, delay: 2000, factor: 1 } },
    r: { execute: () => 1 }
  }
  const swarm = yield* workerOf({ reducers, ...timing }, { capacity: 2 })
  yield* Effect.replicateEffect(swarm.enqueue({ scope: "noisy", tasks: [{ id: "t", reducer: "flaky" }] }), 6)
  yield* passBy(500, 100)
  yield* swarm.enqueue({ ...key, tasks: one })
  expect((yield* swarm.after(pass(100))).status).toBe("completed")
})

test("a run that gave up its place starts nothing more there", function* () {
  const times = []
  const reducers = { r: { execute: () => noting(times) }, busy: { execute: () => Effect.sleep(2000) } }
  const swarm = yield* workerOf({ reducers, ...timing }, { capacity: 1 }, (store) => ({
    claim: (...args) => Effect.tap(store.claim(...args), ([head]) => head?.scope === "other" && Effect.sleep(400))
  }))
  const chain = many(3, one[0]).map((task, place) => (place ? { ...task, delay: 300, after: [`${place - 1}`] } : task))
  yield* swarm.enqueue({ ...key, tasks: chain })
  yield* pass()
  yield* swarm.enqueue({ ...other, tasks: [{ id: "t", reducer: "busy" }] })
  yield* passBy(3000, 100)
  expect(times).toEqual([0, 300, 2400])
})

test("a run that loses its place after its offer has come still uses that permit", function* () {
  const times = []
  const rateLimit = { requests: 1, per: 1200 }
  const reducers = { r: { execute: () => noting(times), rateLimit }, busy: { execute: () => Effect.never } }
  const swarm = yield* workerOf({ reducers, ...timing }, { capacity: 1 }, (store) => ({
    claim: (...args) => Effect.tap(store.claim(...args), ([head]) => head?.scope === "other" && Effect.sleep(700))
  }))
  yield* swarm.enqueue({ ...key, tasks: many(2, one[0]) })
  yield* pass(100)
  yield* swarm.enqueue({ ...other, tasks: [{ id: "t", reducer: "busy" }] })
  yield* passBy(3000, 100)
  expect(times).toEqual([0, 1300])
})

test("runs that can't be parked as they wait for their own limit leave the places to other scopes", function* () {
  yield* holding("k")
  const reducers = { r: { execute: () => 1 }, ask: { execute: (_, { generate }) => generate({ prompt: "Go." }) } }
  const swarm = yield* workerOf(
    { reducers, model: { rateLimit: { key: "k", concurrency: 1 } }, ...timing },
    { capacity: 2 }
  )
  yield* Effect.replicateEffect(swarm.enqueue({ scope: "slow", tasks: [{ id: "t", reducer: "ask" }] }), 5)
  yield* passBy(500, 100)
  yield* swarm.enqueue({ ...key, tasks: one })
  expect([(yield* swarm.after(pass(100))).status, (yield* swarm.health).runs]).toEqual(["completed", 2])
})

test("a run keeps its place while a step works beside a call that waits", function* () {
  yield* holding("k")
  const times = []
  const execute = (_, { generate, step }) =>
    Effect.all([generate({ prompt: "Go." }), step("work", () => Effect.sleep(2000))], { concurrency: 2 })
  const reducers = { r: { execute: () => noting(times) }, both: { execute } }
  const swarm = yield* workerOf(
    { reducers, model: { rateLimit: { key: "k", concurrency: 1 } }, ...timing },
    { capacity: 1 }
  )
  yield* swarm.enqueue({ scope: "slow", tasks: [{ id: "t", reducer: "both" }] })
  yield* pass(100)
  yield* swarm.enqueue({ ...key, tasks: one })
  yield* passBy(3000, 100)
  expect(times[0]).toBeGreaterThanOrEqual(2000)
})

for (const [lack, most] of [
  ["no slot", 0],
  ["no worker", 3000]
]) {
  test(`offers to tasks that have ${lack} soon pass on`, function* () {
    const [holder, times] = [yield* holding("k", { pollInterval: 500 }), []]
    const rateLimit = { key: "k", concurrency: 1 }
    const reducers = { r: { execute: () => noting(times), rateLimit }, busy: { execute: () => Effect.never } }
    const big = yield* processOf({ reducers, concurrency: 1, leaseTtl: 10_000, pollInterval: 500 })
    yield* big.start([...many(2, one[0]), { id: "busy", reducer: "busy" }])
    if (lack === "no worker") yield* big.crash
    const quiet = yield* processOf({ reducers, leaseTtl: 10_000, pollInterval: 500 })
    yield* quiet.start(many(2, one[0]), { scope: "quiet" })
    yield* holder.cancel(other)
    yield* passBy(4000, 500)
    expect(times[1] - times[0]).toBeLessThanOrEqual(most)
  })
}

test("a run that waits for a permit is claimed once, and then costs nothing", function* () {
  const [holder, calls] = [yield* holding("k"), []]
  const reducers = { r: { execute: () => 1, rateLimit: { key: "k", concurrency: 1 } } }
  const swarm = yield* workerOf({ reducers, ...timing }, {}, counting(calls, "commit", "renew", "inbox"))
  const run = yield* swarm.enqueue({ ...key, tasks: many(3, one[0]) })
  yield* passBy(3000, 500)
  calls.length = 0
  yield* passBy(10_000, 2500)
  expect(calls).toEqual([])
  yield* holder.cancel(other)
  expect((yield* run.result).run.status).toBe("completed")
})

test("a worker that never had the run polls for its rate", function* () {
  const times = []
  const options = {
    reducers: { r: { execute: () => noting(times), rateLimit: { requests: 1, per: 10_000 } } },
    ...timing
  }
  const first = yield* processOf(options)
  yield* first.start(many(2, one[0]))
  yield* first.crash
  yield* workerOf(options)
  yield* passBy(11_000, 500)
  expect(times).toEqual([0, 10_300])
})

test("a worker with no free place still fires a schedule's ticks", function* () {
  const swarm = yield* workerOf(
    { reducers: { r: { execute: () => Effect.never } }, pollInterval: 5000 },
    { capacity: 1 }
  )
  yield* swarm.enqueue({ ...key, tasks: one })
  yield* swarm.schedule({ scope: "s", scheduleId: "each", cron: "* * * * *", tasks: one, overlap: "allow" })
  yield* passBy(130_000, 10_000)
  expect((yield* swarm.list({ scope: "s" })).items).toHaveLength(2)
})

test("a crowd of schedules fires without waiting for further polls", function* () {
  const swarm = yield* workerOf({ reducers: { r: { execute: () => 1 } }, pollInterval: "1 minute" })
  for (const { id } of many(60)) yield* swarm.schedule({ scope: id, scheduleId: "s", cron: "* * * * *", tasks: one })
  yield* pass("1 minute")
  yield* Effect.repeat(swarm.list(), { until: ({ items }) => Effect.as(pass(), items.length === 60) })
  expect(yield* Clock.currentTimeMillis).toBe(60_000)
})

test("a worker's health follows its store, and its drain", function* () {
  let state = "up"
  const down = new StoreError({ message: "No route.", transient: true })
  const swarm = yield* workerOf(
    { reducers: { r: { execute: () => Effect.never } }, ...timing },
    { capacity: 1 },
    (store) => ({
      signatures: Effect.suspend(() => ({ up: store.signatures, down, silent: Effect.never })[state])
    })
  )
  const healthWhen = (next) => Effect.suspend(() => ((state = next), Effect.zipRight(passBy(1500, 500), swarm.health)))
  yield* swarm.enqueue({ ...key, tasks: one })
  expect(yield* healthWhen("up")).toEqual({ status: "ok", capacity: 1, runs: 1 })
  expect(yield* healthWhen("down")).toMatchObject({ status: "failing", problem: expect.stringContaining("No route.") })
  expect(yield* healthWhen("silent")).toMatchObject({ problem: expect.stringContaining("did not answer") })
  expect((yield* healthWhen("up")).status).toBe("ok")
  yield* swarm.crash
  expect((yield* swarm.health).status).toBe("draining")
})

test("a call that never answers is repeated within the lease, and the run loses nothing", function* () {
  const silent = new Set(["create", "commit", "renew", "inbox"])
  const wrap = (store) =>
    Object.fromEntries(
      [...silent].map((name) => [name, (...args) => (silent.delete(name) ? Effect.never : store[name](...args))])
    )
  const swarm = yield* processOf(
    { reducers: { r: { execute: () => Effect.as(Effect.sleep(5000), 1) } }, ...timing },
    wrap
  )
  yield* Effect.fork(swarm.run({ ...key, tasks: one }))
  expect(yield* swarm.after(passBy(7000, 500))).toMatchObject({ status: "completed", attempt: 1 })
  expect(silent.size).toBe(0)
})
