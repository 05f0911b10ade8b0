import { Reducer, Swarm } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { collect, entry, gate, journal, key, outputOf, rejection, statuses, waitFor } from "../support.ts"

const echo = { execute: (_, { input }) => input }
const gather = { execute: (results, { settled }) => ({ results: { ...results }, settled: { ...settled } }) }
const boom = {
  execute: () => {
    throw new Error("boom")
  }
}

export const graphs = (open) => {
  it("hands each task the outputs of its direct dependencies, from values, promises and Effects", async () => {
    const prototypes = []
    const sum = {
      execute: (results) => {
        prototypes.push(Object.getPrototypeOf(results))
        return Effect.succeed(Object.values(results).reduce((total, { output }) => total + output, 1))
      }
    }
    const swarm = (await open()).swarm({
      reducers: { one: { execute: () => 1 }, two: { execute: async () => 2 }, sum }
    })
    const tasks = [
      { id: "top", reducer: "sum", dependsOn: ["middle"], timeout: "5 seconds", priority: 2, input: { a: [1] } },
      { id: "middle", reducer: "sum", dependsOn: ["a", "b"], retry: { attempts: 2, delay: "1 second" } },
      { id: "a", reducer: "one", group: "g" },
      { id: "b", reducer: "two", replay: "safe" }
    ]
    const snapshot = await swarm.finish(tasks)
    expect(snapshot.run).toMatchObject({ ...key, status: "completed", counts: { completed: 4, pending: 0 } })
    expect(snapshot.tasks.map(({ result }) => result.output)).toEqual([5, 4, 1, 2])
    expect(snapshot.tasks.map(({ task }) => task)).toStrictEqual(tasks)
    expect(prototypes).toEqual([null, null])
    expect(await swarm.get(key)).toStrictEqual(snapshot)
  })

  it("shows a task the same in its result and in the store, though an option was undefined", async () => {
    const swarm = (await open()).swarm({ reducers: { echo } })
    const { tasks } = await swarm.finish([{ id: "t", reducer: "echo", timeout: undefined, dependsOn: undefined }])
    expect(tasks[0].task).toStrictEqual({ id: "t", reducer: "echo" })
    expect((await swarm.get(key)).tasks).toStrictEqual(tasks)
  })

  it("completes an empty graph, under a generated id", async () => {
    const swarm = (await open()).swarm({})
    const [first, second] = [await swarm.run({ scope: "s", tasks: [] }), await swarm.run({ scope: "s", tasks: [] })]
    expect(first.runId).not.toBe(second.runId)
    expect(await first.result).toMatchObject({ run: { status: "completed" }, tasks: [] })
  })

  it("rejects a bad graph whole, lists every fault, and stores nothing", async () => {
    const swarm = (await open()).swarm({ reducers: { echo, typed: { ...echo, input: Schema.Number } } })
    const error = await rejection(
      swarm.finish([
        { id: "a", reducer: "echo", dependsOn: ["b"] },
        { id: "b", reducer: "echo", after: ["a"] },
        { id: "c", reducer: "toString", dependsOn: ["ghost"] },
        { id: "c", reducer: "echo" },
        { id: "d", reducer: "echo", dependOn: ["a"] },
        { id: "e", reducer: "typed", input: "1", dependsOn: ["d"] },
        { id: "f", agent: "echo", prompt: "" },
        { id: "g", reducer: "echo", timeout: "soon", retry: { while: () => true } },
        { id: "x".repeat(1025), reducer: "echo" }
      ])
    )
    expect(error._tag).toBe("InvalidGraph")
    expect(error.faults).toEqual([
      expect.stringContaining('no reducer named "toString"'),
      expect.stringMatching(/"d": dependOn: is unexpected/),
      expect.stringMatching(/"e": input does not fit its Schema: Expected number/),
      expect.stringContaining('no agent named "echo"'),
      expect.stringMatching(/timeout: Expected a duration.*put it in the binding's retry/),
      expect.stringContaining("1,025 characters long, and the limit is 1,024"),
      'More than one task has the id "c".',
      'Task "c" waits for "ghost", and no task has that id.',
      'These tasks wait for each other in a cycle: "a" -> "b" -> "a".'
    ])
    expect((await swarm.list()).items).toEqual([])
  })

  it("refuses an id that exists, unless told to carry on, and keeps scopes apart", async () => {
    const swarm = (await open()).swarm({ reducers: { echo } })
    const tasks = (input) => [{ id: "t", reducer: "echo", input }]
    await swarm.finish(tasks(1))
    expect((await rejection(swarm.finish(tasks(2))))._tag).toBe("RunExists")
    expect(outputOf(await swarm.finish(tasks(1), { ifExists: "resume" }), "t")).toBe(1)
    expect((await rejection(swarm.get({ ...key, scope: "other" })))._tag).toBe("RunNotFound")
    expect(outputOf(await swarm.finish(tasks(3), { scope: "other" }), "t")).toBe(3)
    expect((await swarm.list({ scope: "other" })).items).toMatchObject([{ scope: "other" }])
  })

  it("blocks a failure's descendants and no one else, and runs what comes after it", async () => {
    const swarm = (await open()).swarm({ reducers: { echo, boom, gather } })
    const snapshot = await swarm.finish([
      { id: "bad", reducer: "boom" },
      { id: "child", reducer: "echo", dependsOn: ["bad"] },
      { id: "grandchild", reducer: "echo", dependsOn: ["child", "fine"] },
      { id: "fine", reducer: "echo", input: 1 },
      { id: "join", reducer: "gather", after: ["bad", "child", "fine"] }
    ])
    expect(snapshot.run.status).toBe("partial")
    expect(statuses(snapshot)).toEqual({
      bad: "failed",
      child: "blocked",
      grandchild: "blocked",
      fine: "completed",
      join: "completed"
    })
    expect(outputOf(snapshot, "join")).toMatchObject({
      results: { fine: { output: 1 } },
      settled: {
        bad: { status: "failed", error: { message: "boom" } },
        child: { status: "blocked" },
        fine: { status: "completed" }
      }
    })
  })

  it("completes a run whose only failure is optional", async () => {
    const swarm = (await open()).swarm({ reducers: { boom } })
    expect((await swarm.finish([{ id: "t", reducer: "boom", optional: true }])).run.status).toBe("completed")
  })

  it("starts a task as soon as its own dependencies allow", async () => {
    const slow = gate()
    const swarm = (await open()).swarm({
      reducers: { echo, slow: { execute: () => slow }, free: { execute: () => slow.open(1) } }
    })
    const snapshot = await swarm.finish([
      { id: "slow", reducer: "slow" },
      { id: "a", reducer: "echo" },
      { id: "b", reducer: "free", dependsOn: ["a"] }
    ])
    expect(snapshot.run.status).toBe("completed")
  })

  it("keeps to the run's and the binding's concurrency, and starts by priority and then in creation order", async () => {
    const swarm = (await open()).swarm({ reducers: { wide: echo, narrow: { ...echo, concurrency: 2 } } })
    const many = (reducer, priority) =>
      Array.from({ length: 8 }, (_, n) => ({ id: `${reducer}${n}`, reducer, priority }))
    await swarm.finish([...many("wide"), ...many("narrow", 1)])
    const live = new Set()
    const peaks = { all: 0, narrow: 0 }
    const events = await journal(swarm)
    for (const { taskId, type } of events) {
      if (type === "task.started") live.add(taskId)
      if (type === "task.completed") live.delete(taskId)
      peaks.all = Math.max(peaks.all, live.size)
      peaks.narrow = Math.max(peaks.narrow, [...live].filter((id) => id.startsWith("narrow")).length)
    }
    expect(peaks).toEqual({ all: 5, narrow: 2 })
    const started = events.filter(({ type }) => type === "task.started").map(({ taskId }) => taskId)
    expect(started.slice(0, 5)).toEqual(["narrow0", "narrow1", "wide0", "wide1", "wide2"])
  })

  it("round-trips odd ids and values, and gives each consumer its own copy", async () => {
    const ids = ["", "__proto__", "constructor", "a\u0000b", "\ud800", "😀/x", "'; DROP TABLE x; --", "x".repeat(1024)]
    const value = {
      $bytes: "text",
      $$bytes: { $bytes: 1 },
      ...JSON.parse('{"__proto__":1}'),
      ids,
      bytes: new Uint8Array([0, 255])
    }
    const spoil = { execute: (results) => void results[""].output.ids.pop() }
    const swarm = (await open()).swarm({
      reducers: { echo, spoil, keys: { execute: (results) => Object.entries(results) } }
    })
    const odd = { scope: "\u0000\udfff", runId: "__proto__" }
    const tasks = [
      ...ids.map((id) => ({ id, reducer: "echo", input: value })),
      { id: "spoil", reducer: "spoil", dependsOn: [""] },
      { id: "all", reducer: "keys", dependsOn: ids, after: ["spoil"] },
      { id: "buffer", reducer: "echo", input: Buffer.from("hi") }
    ]
    await swarm.finish(tasks, odd)
    const snapshot = await swarm.get(odd)
    expect(outputOf(snapshot, "all")).toStrictEqual([
      ...ids.map((id) => [id, { output: value }]),
      ["spoil", { output: null }]
    ])
    expect(outputOf(snapshot, "buffer")).toStrictEqual(new Uint8Array([104, 105]))
  })

  it("decodes inputs and outputs by their Schemas, and takes one binding's results", async () => {
    const next = Reducer.make({
      input: Schema.Date,
      output: Schema.Struct({ at: Schema.Date, big: Schema.BigInt }),
      execute: (_, { input }) => ({ at: new Date(input.getTime() + 1), big: 2n ** 70n })
    })
    const latest = Reducer.make({
      execute: (_, context) => context.resultsOf(next).map(({ id, output }) => [id, output.at.getTime()])
    })
    const swarm = (await open()).swarm({
      reducers: { next, latest, echo, nothing: { output: Schema.Void, execute: () => {} } }
    })
    const snapshot = await swarm.finish([
      { id: "a", reducer: "next", input: new Date(5) },
      { id: "b", reducer: "echo" },
      { id: "v", reducer: "nothing" },
      { id: "c", reducer: "latest", dependsOn: ["a", "b", "v"] }
    ])
    expect(Swarm.outputOf(snapshot, "next", "a")).toEqual({ at: new Date(6), big: 2n ** 70n })
    expect(entry(snapshot, "a").task.input).toEqual(new Date(5))
    expect(Swarm.resultsOf(snapshot, "latest")).toEqual([{ id: "c", output: [["a", 6]] }])
  })

  it("fails only the task whose output cannot be stored, naming the path and the type or the limit", async () => {
    const loop = {}
    loop.self = loop
    const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0)
    const outputs = {
      date: [{ a: [new Date()] }, "output.a[0] is of type Date"],
      nan: [{ "odd key": NaN }, 'output["odd key"] is NaN'],
      big: [1n, "output is of type bigint"],
      loop: [loop, "refers to itself"],
      deep: [nested(257), "the limit is 256"],
      huge: ["é".repeat(8 * 2 ** 20 + 1), "16,777,218 bytes, and the limit is 16 MiB"],
      wide: [Array.from({ length: 60 }).reduce((inner) => [inner, inner], "x".repeat(1000)), "the limit is 16 MiB"],
      deepest: [nested(256)],
      largest: ["x".repeat(16 * 2 ** 20)]
    }
    const swarm = (await open()).swarm({ reducers: { give: { execute: (_, { taskId }) => outputs[taskId][0] } } })
    const snapshot = await swarm.finish(Object.keys(outputs).map((id) => ({ id, reducer: "give" })))
    for (const [id, [output, problem]] of Object.entries(outputs)) {
      if (problem)
        expect(entry(snapshot, id).error).toMatchObject({
          _tag: "InvalidValue",
          message: expect.stringContaining(problem)
        })
      else expect(JSON.stringify(outputOf(snapshot, id)) === JSON.stringify(output)).toBe(true)
    }
  })

  it("takes one commit for each task of a chain, and one more", async () => {
    let commits = 0
    const count =
      (call) =>
      (...args) =>
        Effect.tap(call(...args), () => commits++)
    const swarm = (await open()).swarm({
      reducers: { echo },
      wrap: (store) => ({ commit: count(store.commit), create: count(store.create) })
    })
    await swarm.finish(
      Array.from({ length: 30 }, (_, n) => ({ id: `${n}`, reducer: "echo", dependsOn: n ? [`${n - 1}`] : [] }))
    )
    expect(commits).toBe(31)
  })

  it("streams events without gaps from any sequence, to a reader elsewhere, until the run settles", async () => {
    const world = await open()
    const release = gate()
    const swarm = world.swarm({ reducers: { wait: { execute: () => release } } })
    const run = await swarm.run({ ...key, tasks: [{ id: "t", reducer: "wait" }] })
    await waitFor(swarm, "task.started")
    const seen = []
    for await (const event of world.swarm({}).events(key, { afterSequence: 1, bodies: true })) {
      seen.push(event)
      release.open({ ok: true })
    }
    expect(seen.map(({ sequence, type }) => `${sequence} ${type}`)).toEqual([
      "2 task.created",
      "3 task.started",
      "4 task.completed",
      "5 run.settled"
    ])
    expect(seen[2]).toMatchObject({ taskId: "t", timestamp: expect.any(Number), body: { ok: true } })
    expect(await collect(run.events({ afterSequence: 99 }))).toEqual([])
  })

  it("reads a run one task or one page at a time", async () => {
    const swarm = (await open()).swarm({ reducers: { echo } })
    await swarm.finish([0, 1, 2].map((input) => ({ id: `t${input}`, reducer: "echo", input })))
    const first = await swarm.getPage(key, { limit: 2 })
    const second = await swarm.getPage(key, { limit: 2, cursor: first.cursor })
    expect([first, second].map(({ tasks }) => tasks.map(({ result }) => result.output))).toEqual([[0, 1], [2]])
    expect(second.cursor).toBeUndefined()
    expect((await swarm.getTask(key, "t1")).result).toEqual({ output: 1 })
    expect((await rejection(swarm.getTask(key, "t9")))._tag).toBe("TaskNotFound")
  })
}
