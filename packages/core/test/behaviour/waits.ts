import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { entry, gate, journal, key, never, one, outputOf, rejection, until } from "../support.ts"

export const waits = (open) => {
  it("runs each step once across a crash, and holds only the one that was cut off", async () => {
    const world = await open()
    const [ran, reached] = [[], gate()]
    const reducerWith = (last) => ({
      execute: async (_, { step }) => {
        const first = await step("first", () => (ran.push("first"), new Date(5)), { output: Schema.Date })
        return [first.getTime(), await step("second", last)]
      }
    })
    const dying = world.swarm({ reducers: { r: reducerWith(() => (reached.open(), never())) } })
    await dying.run({ ...key, tasks: one })
    await reached
    await dying.close()

    const swarm = world.swarm({ reducers: { r: reducerWith(() => ran.push("second")) } })
    const { status, uncertainCalls } = entry(await swarm.carryOn(), "t")
    expect([status, uncertainCalls]).toMatchObject(["needs_reconciliation", [{ tool: "second", isStep: true }]])
    const toolResults = { t: [{ toolCallId: uncertainCalls[0].toolCallId, output: "by hand" }] }
    expect(outputOf(await swarm.carryOn({ toolResults }), "t")).toEqual([5, "by hand"])
    expect(ran).toEqual(["first"])
  })

  it("parks a sleeper, lets go of its run, and never wakes it early", async () => {
    const world = await open()
    const execute = (_, { sleep, step }) =>
      Effect.gen(function* () {
        const before = yield* step("before", Date.now)
        yield* sleep("nap", 1400)
        return Date.now() - before
      })
    const swarm = world.swarm({ reducers: { r: { execute } }, leaseTtl: 300 })
    await swarm.startWorker()
    const run = await swarm.enqueue({ ...key, tasks: one })
    const parked = await until(swarm, "waiting")
    expect(parked.waits).toMatchObject([{ name: "nap", kind: "sleep", until: parked.wakeAt }])
    expect(outputOf(await run.result, "t")).toBeGreaterThanOrEqual(1400)
  })

  it("gives each value to one receive, in order, whether it came early, twice or late", async () => {
    const world = await open()
    const execute = async (_, { receive }) => {
      const values = []
      for (const name of ["a", "b", "c"]) values.push(await receive(name, { topic: "paid" }))
      return values
    }
    const [web, worker] = [
      world.client({ reducers: { r: { execute } } }),
      world.swarm({ reducers: { r: { execute } } })
    ]
    const run = await web.enqueue({ ...key, tasks: one })
    for (const [value, requestId] of [
      [1, "x"],
      [1, "x"],
      [2, "y"]
    ])
      await web.send(key, "paid", value, { requestId })
    await worker.startWorker()
    const suspended = await run.result
    expect(entry(suspended, "t")).toMatchObject({ status: "suspended", waitingFor: 'a value on the topic "paid"' })
    expect((await world.head()).attention).toBe(false)
    await web.send(key, "paid", 3)
    expect(outputOf(await run.finished, "t")).toEqual([1, 2, 3])
    expect((await rejection(web.send(key, "paid", 4)))._tag).toBe("RunFinished")
  })

  it("takes an inbox of several pages in order, before any timeout", async () => {
    const world = await open()
    const execute = async (_, { receive }) => {
      const firsts = []
      for (const index of [0, 1, 2, 3]) firsts.push((await receive(`part ${index}`, { topic: "part", timeout: 0 }))[0])
      return firsts.join("")
    }
    const swarm = world.swarm({ reducers: { r: { execute } } })
    const run = await swarm.enqueue({ ...key, tasks: one })
    for (const letter of "abcd") {
      const request = { _tag: "Send", id: letter, topic: "part", value: JSON.stringify(letter.repeat(2_200_000)) }
      await Effect.runPromise(world.store.send(run, { id: letter, data: JSON.stringify(request) }))
    }
    expect(outputOf(await swarm.carryOn(), "t")).toBe("abcd")
  })

  it("runs onSettled for a run that a process without its code cancelled, and keeps it until then", async () => {
    const world = await open()
    const told = []
    const options = { reducers: { r: { execute: never } }, onSettled: ({ run }) => void told.push(run.status) }
    const web = world.client(options)
    const run = await web.enqueue({ ...key, tasks: one })
    await run.cancel()
    expect((await run.result).run.status).toBe("cancelled")
    expect(await rejection(web.delete(key))).toMatchObject({ _tag: "RunNotFinished", ending: true })
    expect(await web.prune({ before: Date.now() + 1000 })).toBe(0)
    await world.swarm(options).startWorker()
    await expect.poll(async () => (await journal(web)).at(-1).type).toBe("run.settled")
    expect([told, await web.prune({ before: Date.now() + 1000 })]).toEqual([["cancelled"], 1])
  })

  it("finds runs by their labels", async () => {
    const swarm = (await open()).swarm({ reducers: { r: { execute: () => 1 } } })
    const labels = { a: { customer: "c-17", plan: "pro" }, b: { customer: "c-17" }, c: { customer: "c-18" }, d: {} }
    for (const runId in labels) await swarm.enqueue({ scope: "s", runId, tasks: one, labels: labels[runId] })
    const found = async (wanted) => (await swarm.list({ labels: wanted })).items.map(({ runId }) => runId).toSorted()
    expect([await found(labels.b), await found(labels.a), await found({})]).toEqual([["a", "b"], ["a"], [..."abcd"]])
    expect((await swarm.get({ scope: "s", runId: "a" })).run.labels).toEqual(labels.a)
  })

  it("says of a run that no live worker can drive, and carries it on under a version that accepts it", async () => {
    const world = await open()
    const reducers = { r: { execute: () => 1 } }
    const web = world.client({ reducers })
    const run = await web.enqueue({ ...key, tasks: one })
    const stranded = async () => (await web.get(key)).run.stranded
    expect(await stranded()).toBe('It is due, and no live worker has the definition "test".')
    await world.swarm({ reducers, version: "2" }).startWorker()
    await expect.poll(stranded).toMatch(/it has "1" as the version of its definition, and a worker has "2"/)
    await world.swarm({ reducers, version: "2", accepts: ["1"] }).startWorker()
    expect((await run.result).run).toMatchObject({ status: "completed", version: "2" })
    expect(await journal(web)).toContainEqual(expect.objectContaining({ type: "run.upgraded", version: "2" }))
    expect(await stranded()).toBeUndefined()
  })
}
