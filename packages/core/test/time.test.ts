import { MemoryStore, Swarm, SwarmStore } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Clock, Deferred, Effect, Fiber, Layer, Option, Stream, TestClock } from "effect"
import { ask, call, entry, key, never, statuses } from "./support.ts"

/** A definition's service, on a store that other swarms of the test may share. */
const swarmOf = (options, script = []) =>
  Effect.gen(function* () {
    const definition = Swarm.define({ name: "test", drainGrace: 0, ...options })
    return yield* Effect.provide(
      definition,
      yield* Layer.build(Layer.provide(definition.layer, ScriptedModel.layer(script)))
    )
  })

const test = (name, body) =>
  it.effect(name, () => Effect.gen(body).pipe(Effect.scoped, Effect.provide(MemoryStore.layer)))

const eventsOf = (swarm, type) =>
  swarm.events(key, { follow: false }).pipe(
    Stream.filter((event) => event.type === type),
    Stream.runCollect,
    Effect.map(Array.from)
  )

const reached = (swarm, type) => Stream.runHead(Stream.filter(swarm.events(key), (event) => event.type === type))

test("backs off with jitter up to maxDelay, and holds no slot meanwhile", function* () {
  const swarm = yield* swarmOf({
    concurrency: 1,
    reducers: { flaky: { execute: () => Effect.fail("no") }, other: { execute: () => Clock.currentTimeMillis } }
  })
  const retry = { attempts: 5, delay: "1 second", factor: 3, maxDelay: "10 seconds" }
  const run = yield* swarm.run({
    ...key,
    tasks: [
      { id: "t", reducer: "flaky", retry },
      { id: "other", reducer: "other" }
    ]
  })
  yield* TestClock.adjust(100)
  expect(yield* swarm.get(key)).toMatchObject({
    run: { status: "running" },
    tasks: [{ status: "waiting" }, { result: { output: 0 } }]
  })
  yield* TestClock.adjust("1 minute")
  expect(entry(yield* run.result, "t")).toMatchObject({ status: "failed", attempt: 5 })
  const retries = yield* eventsOf(swarm, "task.retrying")
  const shares = retries.map(({ at, timestamp }, n) => (at - timestamp) / [1000, 3000, 9000, 10_000][n])
  expect(shares.every((share) => share >= 0.8 && share <= 1)).toBe(true)
  expect(new Set(shares).size).toBeGreaterThan(1)
  expect((yield* eventsOf(swarm, "task.started")).slice(2).map(({ timestamp }) => timestamp)).toEqual(
    retries.map(({ at }) => at)
  )
})

test("keeps a retry timer through a restart", function* () {
  const options = {
    reducers: { r: { execute: (_, { attempt }) => (attempt === 1 ? Effect.fail("no") : Clock.currentTimeMillis) } }
  }
  const { at } = yield* Effect.scoped(
    Effect.gen(function* () {
      const first = yield* swarmOf(options)
      yield* first.run({ ...key, tasks: [{ id: "t", reducer: "r", retry: { attempts: 2, delay: "20 seconds" } }] })
      return Option.getOrThrow(yield* reached(first, "task.retrying"))
    })
  )
  yield* TestClock.adjust("5 seconds")
  const run = yield* (yield* swarmOf(options)).resume(key)
  yield* TestClock.adjust("20 seconds")
  expect(entry(yield* run.result, "t").result.output).toBe(at)
})

test("a dead driver's run can be resumed after ten seconds, and a live one's never", function* () {
  const store = yield* SwarmStore.SwarmStore
  let dead = false
  const mortal = {
    ...store,
    renew: (...args) => (dead ? Effect.never : store.renew(...args)),
    release: () => Effect.void
  }
  const first = yield* Effect.provideService(
    swarmOf({ reducers: { r: { execute: never } } }),
    SwarmStore.SwarmStore,
    mortal
  )
  const second = yield* swarmOf({ reducers: { r: { execute: () => 1 } } })
  yield* first.run({ ...key, tasks: [{ id: "t", reducer: "r", replay: "safe" }] })
  yield* TestClock.adjust("30 seconds")
  expect((yield* Effect.flip(second.resume(key)))._tag).toBe("LeaseHeld")
  dead = true
  yield* TestClock.adjust("10 seconds")
  expect((yield* (yield* second.resume(key)).result).run.status).toBe("completed")
  yield* TestClock.adjust("10 seconds")
})

test("time spent suspended does not count toward a timeout, and time spent running does", function* () {
  const tools = { gated: { description: "", needsApproval: true, execute: () => 1 } }
  const swarm = yield* swarmOf({ agents: { a: { tools } } }, [
    { ...call("gated"), latency: "6 seconds" },
    { text: "late", latency: "6 seconds" }
  ])
  yield* swarm.run({ ...key, tasks: [{ ...ask[0], timeout: "10 seconds" }] })
  yield* TestClock.adjust("1 hour")
  const [{ approvalId }] = entry(yield* swarm.get(key), "t").pendingApprovals
  const run = yield* swarm.resume({ ...key, approvals: { t: [{ approvalId, approved: true }] } })
  yield* TestClock.adjust("1 minute")
  expect(entry(yield* run.result, "t").error._tag).toBe("TaskTimeout")
  expect((yield* eventsOf(swarm, "task.failed"))[0].timestamp).toBe(3_604_000)
})

test("the next resume applies an approval's timeout, and refuses a verdict that comes after it", function* () {
  const tools = { gated: { description: "", needsApproval: true, execute: () => expect.unreachable() } }
  const swarm = yield* swarmOf({ approvalTimeout: "1 day", agents: { a: { tools } } }, [call("gated"), "denied, then"])
  const [{ approvalId, expiresAt }] = entry(
    yield* (yield* swarm.run({ ...key, tasks: ask })).result,
    "t"
  ).pendingApprovals
  expect(expiresAt).toBe(86_400_000)
  yield* TestClock.adjust("2 days")
  const late = yield* Effect.flip(swarm.resume({ ...key, approvals: { t: [{ approvalId, approved: true }] } }))
  expect(late.message).toContain("passed its approvalTimeout")
  expect(statuses(yield* (yield* swarm.resume(key)).result)).toEqual({ t: "completed" })
})

test("a shared budget starts again in each UTC window", function* () {
  const swarm = yield* swarmOf(
    { admission: [{ key: "user", window: "day", limit: { modelCalls: 1 } }], agents: { a: {} } },
    () => "ok"
  )
  const status = Effect.flatMap(swarm.run({ scope: "s", tasks: ask }), (run) =>
    Effect.map(run.result, (snapshot) => snapshot.run.status)
  )
  yield* TestClock.setTime(Date.parse("2030-01-31T23:59:59Z"))
  expect([yield* status, yield* status]).toEqual(["completed", "partial"])
  yield* TestClock.adjust("1 second")
  expect(yield* status).toBe("completed")
})

test("a request that no driver takes in time is queued, and the next driver applies it", function* () {
  const store = yield* SwarmStore.SwarmStore
  const swarm = yield* swarmOf({ reducers: { r: { execute: () => expect.unreachable() } } })
  yield* swarm.enqueue({ ...key, tasks: [{ id: "t", reducer: "r" }] })
  yield* store.acquire(yield* store.head(key), { token: crypto.randomUUID(), ttl: 5000 })
  const sending = yield* Effect.fork(swarm.cancel(key, { wait: "1 second" }))
  yield* TestClock.adjust("5 seconds")
  expect(yield* Fiber.join(sending)).toEqual({ status: "queued" })
  expect(yield* (yield* swarm.resume(key)).result).toMatchObject({
    run: { status: "cancelled" },
    tasks: [{ attempt: 0 }]
  })
})

test("interrupting a caller ends only its wait", function* () {
  const release = yield* Deferred.make()
  const swarm = yield* swarmOf({ reducers: { r: { execute: () => release } } })
  const caller = yield* Effect.fork(
    Effect.flatMap(swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] }), (run) => run.result)
  )
  yield* TestClock.adjust(1)
  yield* Fiber.interrupt(caller)
  yield* Deferred.succeed(release, 1)
  expect((yield* (yield* swarm.attach(key)).result).run.status).toBe("completed")
})

test("a task may run and await another run, but awaiting its own fails at once", function* () {
  const resultOf = (handle) =>
    Effect.flatMap(handle, (run) => Effect.map(run.result, (snapshot) => snapshot.run.status))
  const swarm = yield* swarmOf({
    reducers: {
      own: { execute: () => resultOf(swarm.attach(key)) },
      other: { execute: () => resultOf(swarm.run({ scope: "s", tasks: [] })) }
    }
  })
  const run = yield* swarm.run({
    ...key,
    tasks: [
      { id: "own", reducer: "own" },
      { id: "other", reducer: "other" }
    ]
  })
  expect((yield* run.result).tasks).toMatchObject([
    { error: { _tag: "AwaitsOwnRun" } },
    { result: { output: "completed" } }
  ])
})
