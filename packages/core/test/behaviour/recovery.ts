import { StoreError } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Data, Effect, Schema } from "effect"
import {
  ask,
  call,
  collect,
  entry,
  gate,
  journal,
  key,
  never,
  outputOf,
  rejection,
  statuses,
  waitFor
} from "../support.ts"

const outage = new StoreError({ message: "The store is down.", transient: true })

/** A run whose driver stopped with `done` completed, `stuck` in flight and `next` waiting for it. */
const interrupted = async (open, options = {}, output = undefined) => {
  const world = await open()
  const ran = []
  const reducers = (stuck) => ({
    work: {
      execute: (results, { taskId }) => ran.push(taskId) && Object.values(results).map((result) => result.output)
    },
    stuck: { execute: stuck, output }
  })
  const first = world.swarm({ reducers: reducers(never) })
  const tasks = [
    { id: "done", reducer: "work" },
    { id: "stuck", reducer: "stuck", dependsOn: ["done"], ...options },
    { id: "next", reducer: "work", dependsOn: ["stuck"] }
  ]
  await first.run({ ...key, tasks })
  await waitFor(first, ({ taskId, type }) => type === "task.started" && taskId === "stuck")
  await first.close()
  return { world, ran, reducers, second: world.swarm({ reducers: reducers((_, { attempt }) => attempt) }) }
}

export const recovery = (open) => {
  it("keeps an error's tag, message, causes and stack, whatever was thrown", async () => {
    class Declined extends Data.TaggedError("Declined") {}
    const failures = {
      tagged: () => new Declined({ message: "no", cause: new TypeError("why", { cause: "root" }) }),
      defect: () => Effect.die(new RangeError("bug")),
      text: () => Promise.reject("just text"),
      hostile: () => Effect.fail(new Proxy({}, { has: () => true, get: () => JSON.parse("") })),
      self: () => Effect.interrupt,
      revoked: () => {
        const { proxy, revoke } = Proxy.revocable({}, {})
        revoke()
        throw proxy
      }
    }
    const swarm = (await open()).swarm({ reducers: { fail: { execute: (_, { taskId }) => failures[taskId]() } } })
    const snapshot = await swarm.finish(Object.keys(failures).map((id) => ({ id, reducer: "fail" })))
    expect(snapshot.run.counts.failed).toBe(6)
    expect(entry(snapshot, "tagged").error).toMatchObject({
      _tag: "Declined",
      message: "no",
      stack: expect.stringContaining("recovery.ts"),
      cause: { _tag: "TypeError", message: "why", cause: { message: "root" } }
    })
    expect(entry(snapshot, "defect").error).toMatchObject({ _tag: "RangeError", message: "bug" })
    expect(entry(snapshot, "text").error.message).toBe("just text")
  })

  it("retries while the rule allows, counting the first attempt", async () => {
    const flaky = { execute: (_, { attempt, input }) => (attempt < 3 ? Effect.fail({ _tag: input }) : attempt) }
    const picky = { ...flaky, retry: { attempts: 5, delay: 1, while: async ({ _tag }) => _tag === "Busy" } }
    const snapshot = await (await open()).swarm({ reducers: { flaky, picky } }).finish([
      { id: "once", reducer: "flaky", input: "Busy" },
      { id: "twice", reducer: "flaky", input: "Busy", retry: { attempts: 2, delay: 1 } },
      { id: "listed", reducer: "flaky", input: "Busy", retry: { attempts: 3, delay: 1, while: ["Busy"] } },
      { id: "unlisted", reducer: "flaky", input: "Gone", retry: { attempts: 3, delay: 1, while: ["Busy"] } },
      { id: "wanted", reducer: "picky", input: "Busy" },
      { id: "unwanted", reducer: "picky", input: "Gone" }
    ])
    expect(snapshot.tasks.map(({ attempt, status }) => `${status} ${attempt}`)).toEqual([
      "failed 1",
      "failed 2",
      "completed 3",
      "failed 1",
      "completed 3",
      "failed 1"
    ])
  })

  it("aborts the signal of an attempt that times out, and survives its late rejection", async () => {
    const late = gate()
    let reason
    const slow = {
      execute: async (_, { signal }) => {
        await late
        reason = signal.reason
        throw new Error("too late")
      }
    }
    const snapshot = await (
      await open()
    )
      .swarm({ reducers: { slow } })
      .finish([{ id: "t", reducer: "slow", timeout: 10 }])
    expect(entry(snapshot, "t").error._tag).toBe("TaskTimeout")
    late.open()
    await expect.poll(() => reason?._tag).toBe("TaskTimeout")
  })

  it("reuses completed tasks after a crash, and holds the one in flight for a person", async () => {
    const { ran, second } = await interrupted(open)
    const held = await second.carryOn()
    expect(held.run.status).toBe("suspended")
    expect(statuses(held)).toEqual({ done: "completed", stuck: "needs_reconciliation", next: "pending" })
    expect((await second.carryOn()).run.sequence).toBe(held.run.sequence)
    const stale = await rejection(second.carryOn({ retryTaskIds: ["stuck"], attempts: { stuck: 0 } }))
    expect(stale.message).toContain("has since made attempt 1")
    expect(outputOf(await second.carryOn({ retryTaskIds: ["stuck"], attempts: { stuck: 1 } }), "next")).toEqual([2])
    expect(ran).toEqual(["done", "next"])
  })

  it("replays a safe task by itself, until it has crashed five times in a row", async () => {
    const { reducers, second, world } = await interrupted(open, { replay: "safe" })
    for (let crashes = 1; crashes < 5; crashes++) {
      const doomed = world.swarm({ reducers: reducers(never) })
      await doomed.resume(key)
      await doomed.close()
    }
    expect(entry(await second.carryOn(), "stuck")).toMatchObject({
      status: "needs_reconciliation",
      attempt: 5,
      error: { _tag: "CrashLoop" }
    })
  })

  it("takes an interrupted task's output from a person, if it fits the Schema", async () => {
    const { second, world } = await interrupted(open, {}, Schema.Number)
    const { sequence } = await world.head()
    expect((await rejection(second.carryOn({ taskOutputs: { stuck: "7" } }))).message).toContain("Expected number")
    expect((await rejection(second.carryOn({ taskOutputs: { stuck: 7 }, retryTaskIds: ["done"] }))).message).toContain(
      '"done" is completed'
    )
    expect(await world.head()).toMatchObject({ sequence, lease: null })
    expect(outputOf(await second.carryOn({ taskOutputs: { stuck: 7 } }), "next")).toEqual([7])
  })

  it("lets a person mark an interrupted task failed", async () => {
    const { second } = await interrupted(open)
    const snapshot = await second.carryOn({ taskFailures: { stuck: "It never arrived." } })
    expect(snapshot.tasks).toMatchObject([
      {},
      { status: "failed", error: { message: "It never arrived." } },
      { status: "blocked" }
    ])
  })

  it("treats a finished run as final", async () => {
    const { second, world } = await interrupted(open, { replay: "safe" })
    const snapshot = await second.carryOn()
    expect(await second.carryOn()).toEqual(snapshot)
    for (const request of [
      () => second.cancel(key),
      () => second.carryOn({ retryTaskIds: ["stuck"] }),
      () => second.message(key, "stuck", "hi")
    ]) {
      expect((await rejection(request()))._tag).toBe("RunFinished")
    }
    expect((await world.head()).sequence).toBe(snapshot.run.sequence)
  })

  it("refuses to resume under another version, naming both, and writes nothing", async () => {
    const { reducers, world } = await interrupted(open)
    const before = await world.head()
    const changes = [
      [{ version: "2", reducers: reducers(never) }, /"1" as the version of its definition.*"2"/],
      [
        { reducers: { ...reducers(never), stuck: { execute: never, version: "b" } } },
        /"1" as the version of the reducer "stuck".*"b"/
      ],
      [{ reducers: { work: { execute: never } } }, /reducer "stuck", and this process has none/],
      [{ name: "other" }, /"test" as the name.*"other"/]
    ]
    for (const [options, message] of changes) {
      expect(await rejection(world.swarm(options).resume(key))).toMatchObject({
        _tag: "VersionMismatch",
        message: expect.stringMatching(message)
      })
    }
    expect(await world.head()).toEqual(before)
  })

  it("refuses a bare resume of a driven run, but lets others attach or stand by", async () => {
    const world = await open()
    const release = gate()
    const options = { reducers: { wait: { execute: () => release } } }
    const tasks = [{ id: "t", reducer: "wait" }]
    const [first, second] = [world.swarm(options), world.swarm(options)]
    await first.run({ ...key, tasks })
    for (const swarm of [first, second]) expect((await rejection(swarm.resume(key)))._tag).toBe("LeaseHeld")
    const handles = [await second.attach(key), await second.run({ ...key, tasks, ifExists: "resume" })]
    release.open("done")
    for (const handle of handles)
      expect(entry(await handle.result, "t")).toMatchObject({ attempt: 1, result: { output: "done" } })
  })

  it("takes over from a driver that lost the store, whose work is stopped and whose handle fails", async () => {
    const world = await open()
    const aborted = gate()
    const cutOff = () => Effect.fail(outage)
    const first = world.swarm({
      leaseTtl: 300,
      wrap: () => ({ renew: cutOff, release: cutOff }),
      reducers: { work: { execute: (_, { signal }) => signal.addEventListener("abort", aborted.open) ?? never() } }
    })
    const run = await first.run({ ...key, tasks: [{ id: "t", reducer: "work", replay: "safe" }] })
    expect((await rejection(collect(run.events())))._tag).toBe("LeaseLost")
    expect((await rejection(run.result))._tag).toBe("LeaseLost")
    await aborted
    const second = world.swarm({ reducers: { work: { execute: () => "second" } } })
    expect(outputOf(await second.carryOn({ ifHeld: "standBy" }), "t")).toBe("second")
  })

  it("repeats a write whose reply was lost, and doubles nothing", async () => {
    let calls = 0
    const lossy =
      (call) =>
      (...args) =>
        Effect.tap(call(...args), () => (calls++ % 2 === 0 ? Effect.fail(outage) : Effect.void))
    const ran = []
    const swarm = (await open()).swarm({
      wrap: (store) => ({ commit: lossy(store.commit), create: lossy(store.create) }),
      reducers: { work: { execute: (_, { taskId }) => ran.push(taskId) } }
    })
    const snapshot = await swarm.finish([
      { id: "a", reducer: "work" },
      { id: "b", reducer: "work", dependsOn: ["a"] }
    ])
    expect([snapshot.run.status, ran, calls, (await journal(swarm)).length]).toEqual(["completed", ["a", "b"], 6, 8])
  })

  it("says that the outcome is unknown when a commit never gets an answer", async () => {
    const swarm = (await open()).swarm({
      leaseTtl: 1000,
      wrap: () => ({ commit: () => Effect.fail(outage) }),
      reducers: { work: { execute: () => 1 } }
    })
    expect((await rejection(swarm.finish([{ id: "t", reducer: "work" }])))._tag).toBe("CommitUnknown")
    expect((await rejection(collect(swarm.events(key))))._tag).toBe("CommitUnknown")
    expect(statuses(await swarm.get(key))).toEqual({ t: "running" })
  })

  it.each(["here", "elsewhere"])("cancels from %s: waits for finalizers, and keeps what finished", async (where) => {
    const world = await open()
    const started = gate()
    let finalized = false
    const tidy = Effect.sleep(20).pipe(Effect.map(() => (finalized = true)))
    const swarm = world.swarm({
      reducers: {
        quick: { execute: () => 1 },
        tidy: { execute: () => Effect.sync(started.open).pipe(Effect.andThen(Effect.never), Effect.ensuring(tidy)) },
        deaf: { execute: never }
      }
    })
    const run = await swarm.run({
      ...key,
      tasks: [
        { id: "quick", reducer: "quick" },
        { id: "deaf", reducer: "deaf" },
        { id: "tidy", reducer: "tidy", dependsOn: ["quick"] },
        { id: "later", reducer: "quick", after: ["tidy"] }
      ]
    })
    await started
    await (where === "here" ? run.cancel() : world.swarm({}).cancel(key))
    expect(finalized).toBe(true)
    const snapshot = await run.result
    expect(snapshot.run.status).toBe("cancelled")
    expect(statuses(snapshot)).toEqual({ quick: "completed", deaf: "cancelled", tidy: "cancelled", later: "cancelled" })
  })

  it("cancels a run that nobody drives, without its bindings", async () => {
    const { second, world } = await interrupted(open)
    expect(await world.swarm({ name: "other" }).cancel(key)).toEqual({ status: "accepted" })
    expect(statuses(await second.get(key))).toEqual({ done: "completed", stuck: "cancelled", next: "cancelled" })
  })

  it("cancels on a signal, and starts nothing if it has already aborted", async () => {
    let started = 0
    const controller = new AbortController()
    const swarm = (await open()).swarm({
      reducers: { work: { execute: () => ++started && (controller.abort() ?? never()) } }
    })
    for (const runId of ["live", "already"]) {
      const snapshot = await swarm.finish([{ id: "t", reducer: "work" }], { runId, signal: controller.signal })
      expect([snapshot.run.status, started]).toEqual(["cancelled", 1])
    }
  })

  it("cancels a suspended run on its signal", async () => {
    const controller = new AbortController()
    const swarm = (await open()).swarm({
      agents: { a: { tools: { client: { description: "" } } } },
      script: [call("client")]
    })
    await swarm.finish(ask, { signal: controller.signal })
    await swarm.get(key)
    controller.abort()
    await expect.poll(async () => (await swarm.get(key)).run.status, { timeout: 30_000 }).toBe("cancelled")
  })

  it("lets live work finish as it closes, and leaves the rest resumable", async () => {
    const world = await open()
    const release = gate()
    const options = { drainGrace: "30 seconds", reducers: { work: { execute: () => release } } }
    const first = world.swarm(options)
    const run = await first.run({
      ...key,
      tasks: [
        { id: "a", reducer: "work" },
        { id: "b", reducer: "work", dependsOn: ["a"] }
      ]
    })
    const result = rejection(run.result)
    const closed = first.close()
    await first.get(key).catch(() => {})
    setTimeout(release.open, 20)
    await closed
    expect((await result)._tag).toBe("SwarmClosed")
    const second = world.swarm(options)
    expect(statuses(await second.get(key))).toEqual({ a: "completed", b: "pending" })
    expect((await second.carryOn()).run.status).toBe("completed")
  })
}
