import { expect } from "@effect/vitest"
import { Clock, Context, Effect, Fiber, Layer, Schema } from "effect"
import { key, never, one, pass, processOf, reducing, statuses, test } from "./support.ts"

test("a short wait replays nothing, and a long one parks where no finally sees it", function* () {
  const seen = []
  const swarm = yield* reducing(async (_, { sleep }) => {
    seen.push("pass")
    try {
      for (const [index, time] of [900, 900, 60_000].entries()) await sleep(`nap ${index}`, time)
    } finally {
      seen.push("finally")
    }
  })
  yield* swarm.start()
  for (const time of [900, 900, 1000]) yield* pass(time)
  expect([(yield* swarm.task()).status, seen]).toEqual(["waiting", ["pass"]])
  expect([(yield* swarm.after(pass(59_000))).status, seen]).toEqual(["completed", ["pass", "pass", "finally"]])
})

test("parking interrupts an Effect, whose finalizers then journal nothing", function* () {
  const seen = []
  const swarm = yield* reducing((_, { generate, sleep, step }) =>
    sleep("nap", new Date(5000)).pipe(
      Effect.catchAllCause(() => Effect.sync(() => seen.push("caught"))),
      Effect.onInterrupt(() => Effect.sync(() => seen.push("interrupted"))),
      Effect.onInterrupt(() => Effect.ignore(generate({ prompt: "Hi." }))),
      Effect.ensuring(Effect.orDie(step("tidy", () => seen.push("tidied"))))
    )
  )
  yield* swarm.start()
  expect([(yield* swarm.after(pass(4999))).status, seen, yield* swarm.journal("model")]).toEqual([
    "waiting",
    ["interrupted"],
    []
  ])
  expect([(yield* swarm.after(pass(1))).status, seen]).toEqual(["completed", ["interrupted", "tidied"]])
})

test("a handler parks only once its steps have ended", function* () {
  const swarm = yield* reducing((_, { sleep, step }) =>
    Effect.all([sleep("nap", "1 minute"), step("slow", () => Effect.sleep(5000))], { concurrency: 2 })
  )
  yield* swarm.start()
  expect((yield* swarm.after(pass(5000))).status).toBe("running")
  expect((yield* swarm.after(pass(1000))).status).toBe("waiting")
})

test("a waiting handler gives its slot to a task that is ready, at once", function* () {
  const swarm = yield* reducing((_, { receive, taskId }) => receive(taskId), {}, { concurrency: 1 })
  yield* swarm.start([..."abc"].map((id) => ({ id, reducer: "r" })))
  expect(statuses(yield* swarm.get(key))).toEqual({ a: "suspended", b: "suspended", c: "running" })
})

test("time spent waiting counts for no timeout, and does for a deadline", function* () {
  const swarm = yield* reducing(async (_, { receive, sleep }) => {
    for (const name of "abc") await sleep(name, 800)
    await receive("never")
  })
  const run = yield* swarm.start([{ ...one[0], timeout: 300 }], { policy: { deadline: "1 minute" } })
  for (const time of [800, 800, 800, 1000]) yield* pass(time)
  expect(yield* swarm.task()).toMatchObject({ status: "suspended", wakeAt: 60_000 })
  const finished = yield* Effect.fork(run.finished)
  yield* pass("1 hour")
  expect((yield* Fiber.join(finished)).tasks[0].error._tag).toBe("PolicyViolation")
})

test("a receive's timeout can be caught, and holds against a value that comes later", function* () {
  const swarm = yield* reducing((_, { receive }) =>
    receive("paid", { timeout: "3 days" }).pipe(
      Effect.catchTag("ReceiveTimeout", ({ message }) => Effect.succeed(message)),
      Effect.zipLeft(receive("then"))
    )
  )
  yield* swarm.start()
  yield* pass("3 days")
  yield* swarm.send(key, "paid", "late")
  expect((yield* swarm.after(swarm.send(key, "then", 0))).result.output).toBe(
    'No value came for the topic "paid" within 3d.'
  )
  expect(yield* swarm.fold(key, (run) => run.unreceived())).toEqual([{ topic: "paid", count: 1 }])
})

test("an async handler has a wait's catch and finally", function* () {
  let ended = 0
  const swarm = yield* reducing((_, { receive }) =>
    Promise.all([receive("paid", { timeout: 5 }).catch(({ _tag }) => _tag), receive("sent").finally(() => ended++)])
  )
  yield* Effect.all([swarm.start(), swarm.send(key, "sent", 7)])
  expect([(yield* swarm.after(pass(5))).result.output, ended]).toEqual([["ReceiveTimeout", 7], 1])
})

test("a client-only layer enqueues and sends with no model, and drives nothing", function* () {
  const swarm = yield* reducing((_, { receive }) => receive("paid"), {}, { agents: { a: {} } })
  const web = Context.get(yield* Layer.build(swarm.definition.layerClientOnly), swarm.definition)
  const run = yield* web.enqueue({ ...key, tasks: one })
  expect((yield* swarm.after(web.send(key, "paid", 7))).status).toBe("pending")
  yield* swarm.recover()
  expect((yield* run.finished).tasks[0].result.output).toBe(7)
})

test("a value that doesn't fit fails its receive, and is used up", function* () {
  const schema = Schema.Struct({ at: Schema.Date })
  const swarm = yield* reducing((_, { receive }) =>
    Effect.all([
      Effect.flip(receive("first", { topic: "paid", schema })),
      receive("second", { topic: "paid", schema })
    ]).pipe(Effect.map(([{ _tag }, { at }]) => [_tag, at.getTime()]))
  )
  yield* swarm.start()
  yield* swarm.send(key, "paid", { at: 5 })
  expect((yield* Effect.flip(swarm.send(key, "paid", { at: new Date(7) }))).message).toMatch(/at.*Date/)
  expect((yield* swarm.after(swarm.send(key, "paid", { at: new Date(7) }, { schema }))).result.output).toEqual([
    "InvalidValue",
    7
  ])
})

const races = {
  async:
    (seen) =>
    async (_, { receive, sleep }) => {
      const slowly = async () => await (async () => await receive("value"))()
      seen.push(await Promise.race([sleep("timer", 5000).then(() => "timer"), slowly()]))
      await receive("end")
    },
  Effect:
    (seen) =>
    (_, { receive, sleep }) =>
      Effect.race(Effect.as(sleep("timer", 5000), "timer"), receive("value")).pipe(
        Effect.tap((winner) => seen.push(winner)),
        Effect.zipRight(receive("end"))
      )
}

for (const [form, raceOf] of Object.entries(races)) {
  for (const winner of ["value", "timer"]) {
    test(`in an ${form} race, the ${winner} that won wins on every pass`, function* () {
      const seen = []
      const swarm = yield* reducing(raceOf(seen))
      yield* swarm.start()
      const moves = [
        Effect.zipRight(swarm.send(key, "value", "value"), pass(1000)),
        Effect.zipRight(pass(5000), pass(1000))
      ]
      yield* Effect.all(winner === "value" ? moves : moves.toReversed())
      expect((yield* swarm.after(swarm.send(key, "end", 0))).status).toBe("completed")
      expect([seen.length > 1, [...new Set(seen)]]).toEqual([true, [winner]])
    })
  }
}

for (const [when, time] of [
  ["before", 0],
  ["after", 1000]
]) {
  test(`a value goes back to its topic if a deploy ${when} its handler parked removes the receive that took it`, function* () {
    const old = yield* reducing((_, { receive }) => receive("old", { topic: "paid" }))
    yield* old.start()
    yield* pass(time)
    yield* old.crash
    const swarm = yield* reducing((_, { receive }) => receive("new", { topic: "paid" }))
    yield* swarm.send(key, "paid", 1)
    expect((yield* swarm.after(pass(1000))).result.output).toBe(1)
  })
}

test("a task's delay begins when what it depends on has ended, and takes no slot or attempt", function* () {
  const swarm = yield* reducing((_, { input }) => Effect.delay(Clock.currentTimeMillis, input), {}, { concurrency: 1 })
  yield* swarm.start([
    { id: "first", reducer: "r", input: 1000 },
    { ...one[0], input: 0, dependsOn: ["first"], delay: "1 minute" },
    { id: "other", reducer: "r", input: 0 }
  ])
  expect(yield* swarm.after(pass(1000))).toMatchObject({ status: "waiting", wakeAt: 61_000, attempt: 0 })
  expect(yield* swarm.after(pass(60_000))).toMatchObject({ attempt: 1, result: { output: 61_000 } })
})

test("cancelTask ends one task, whatever it is doing, and blocks those that depend on it", function* () {
  const signals = []
  const swarm = yield* reducing((_, { input, receive, signal }) =>
    input ? (signals.push(signal), never()) : receive("go", { topic: "go" })
  )
  const run = yield* swarm.start([
    { id: "parked", reducer: "r" },
    { id: "running", reducer: "r", input: true },
    { id: "dependant", reducer: "r", dependsOn: ["running"] },
    ...one
  ])
  yield* pass(1000)
  for (const id of ["parked", "running"]) yield* swarm.cancelTask(key, id)
  yield* swarm.send(key, "go", 1)
  const snapshot = yield* run.finished
  expect(statuses(snapshot)).toEqual({
    parked: "cancelled",
    running: "cancelled",
    dependant: "blocked",
    t: "completed"
  })
  expect([snapshot.run.status, signals[0].aborted]).toEqual(["partial", true])
})

test("onSettled comes after the result, is tried five times under one key, and its failure is on record", function* () {
  const keys = []
  const swarm = yield* reducing(
    () => 1,
    {},
    { onSettled: (_, { idempotencyKey }) => (keys.push(idempotencyKey), Effect.fail(new Error("Down."))) }
  )
  expect((yield* (yield* swarm.start()).result).run.status).toBe("completed")
  expect((yield* Effect.flip(swarm.send(key, "late", 1)))._tag).toBe("RunFinished")
  for (const time of [1000, 2000, 4000, 8000]) yield* pass(time)
  expect(keys).toEqual(Array(5).fill(keys[0]))
  expect((yield* swarm.get(key)).run.onSettledError.message).toBe("Down.")
  expect((yield* swarm.journal("run")).map(({ type }) => type)).toEqual([
    "run.started",
    "run.ended",
    "run.notified",
    "run.settled"
  ])
})

test("onSettled has its definition's service, and so can start the next run", function* () {
  const next = { ...key, runId: "next" }
  const onSettled = () => Effect.flatMap(swarm.definition, (own) => own.enqueue({ ...next, tasks: one }))
  const swarm = yield* reducing(() => 1, {}, { onSettled })
  yield* swarm.start()
  expect((yield* swarm.task(next)).status).toBe("pending")
})

test("an onSettled that a crash cut off runs again", function* () {
  const keys = []
  const withHook = (end) =>
    reducing(() => 1, {}, { onSettled: (_, { idempotencyKey }) => (keys.push(idempotencyKey), end()) })
  const dying = yield* withHook(never)
  yield* dying.start()
  yield* dying.crash
  const swarm = yield* withHook(() => {})
  yield* swarm.after(swarm.recover())
  expect([keys, (yield* swarm.journal("run.settled")).length]).toEqual([[keys[0], keys[0]], 1])
})

test("a binding that a run has no task for strands it only if it can spawn", function* () {
  const r = { execute: (_, { receive }) => receive("go") }
  for (const [runId, dynamic] of [["fixed"], ["dynamic", {}]])
    yield* (yield* processOf({ reducers: { r, unused: r }, dynamic })).enqueue({ ...key, runId, tasks: one })
  const swarm = yield* processOf({ reducers: { r: { ...r, version: "2", accepts: ["1"] } }, dynamic: {} })
  expect((yield* swarm.recover()).map(({ runId }) => runId)).toEqual(["fixed"])
  yield* pass()
  expect(yield* swarm.journal("run.upgraded", { ...key, runId: "fixed" })).toMatchObject([
    { bindings: [{ name: "r", version: "2" }] }
  ])
  const old = yield* processOf({ reducers: { r } })
  expect((yield* Effect.flip(old.resume({ ...key, runId: "fixed" }))).message).toMatch(
    /stored with "2" as the version of the reducer "r"/
  )
})
