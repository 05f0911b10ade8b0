import { MemoryStore, Runs } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ask, call, collect, entry, gate, key, outputOf, rejection } from "../support.ts"

const options = {
  agents: { a: { tools: { client: { description: "" } } } },
  reducers: { r: { execute: () => new Uint8Array([1]) } }
}
const one = [{ id: "r", reducer: "r" }]
const ids = ({ items }) => items.map(({ runId }) => runId).toSorted()

export const housekeeping = (open) => {
  it("prunes a swarm's own runs, and not those of another definition", async () => {
    const world = await open()
    const [chat, billing] = ["chat", "billing"].map((name) =>
      world.swarm({ name, reducers: { r: { execute: () => 1 } } })
    )
    await billing.finish([{ id: "t", reducer: "r" }], { runId: "invoice" })
    await chat.finish([{ id: "t", reducer: "r" }])
    const before = Date.now() + 1000
    expect([await chat.prune({ before }), await chat.prune({ before })]).toEqual([1, 0])
    expect((await billing.list()).items).toMatchObject([{ runId: "invoice" }])
    const everything = Effect.flatMap(Runs.Runs, (runs) => runs.prune({ before }))
    expect(await Effect.runPromise(everything.pipe(Effect.provide(Runs.layer()), Effect.provide(world.services)))).toBe(
      1
    )
  })

  it.each([
    ["pruned", (swarm) => swarm.prune({ before: Date.now() + 1000 })],
    ["deleted", (swarm) => swarm.delete(key)]
  ])("keeps the conversation of a follow-up whose source ends and is %s before it starts", async (_, remove) => {
    const reply = gate()
    const script = (_request, index) => (index === 0 ? reply : "Second.")
    const swarm = (await open()).swarm({ agents: { a: {} }, script })
    const first = await swarm.run({ ...key, tasks: [{ id: "t", agent: "a", prompt: "Hello." }] })
    const tasks = [{ id: "u", agent: "a", prompt: "And?", continues: { runId: key.runId, taskId: "t" } }]
    await swarm.enqueue({ ...key, runId: "next", tasks })
    reply.open("First.")
    await first.result
    await remove(swarm)
    expect((await swarm.list()).items).toMatchObject([{ runId: "next" }])
    const { run } = await swarm.finish(tasks, { runId: "next", ifExists: "resume" })
    expect([run.status, swarm.requests[1].messages.map(({ content }) => content[0].text)]).toEqual([
      "completed",
      ["Hello.", "First.", "And?"]
    ])
  })

  it("lists by scope, status, definition and time, a page at a time", async () => {
    const world = await open()
    const swarm = world.swarm({ ...options, script: [call("client")] })
    for (const runId of ["a", "b", "c"]) await swarm.finish(one, { runId })
    const { createdAt } = (await swarm.finish(ask, { runId: "d" })).run
    await world.swarm({ name: "other" }).finish([], { runId: "e" })
    const first = await swarm.list({ scope: key.scope, limit: 3 })
    const second = await swarm.list({ scope: key.scope, limit: 3, cursor: first.cursor })
    expect([ids({ items: [...first.items, ...second.items] }), second.cursor]).toEqual([
      ["a", "b", "c", "d"],
      undefined
    ])
    expect((await swarm.list({ status: "suspended" })).items).toMatchObject([
      { runId: "d", version: "1", driven: false, counts: { suspended: 1 } }
    ])
    expect(ids(await swarm.list({ definition: "other" }))).toEqual(["e"])
    expect(ids(await swarm.list({ createdFrom: new Date(createdAt + 1) }))).toEqual([])
    expect((await rejection(swarm.list({ cursor: "junk" })))._tag).toBe("InvalidInput")
  })

  it("prunes and deletes only finished runs, and an old handle never sees a new run with its id", async () => {
    const swarm = (await open()).swarm({ ...options, script: [call("client")] })
    const old = await swarm.run({ ...key, tasks: one })
    await old.result
    await swarm.finish(ask, { runId: "waiting" })
    expect(await swarm.prune({ before: 0 })).toBe(0)
    expect(await swarm.prune({ before: new Date(Date.now() + 1000) })).toBe(1)
    expect((await rejection(swarm.delete({ ...key, runId: "waiting" })))._tag).toBe("RunNotFinished")
    await swarm.finish(one)
    expect((await rejection(collect(old.events())))._tag).toBe("RunNotFound")
    await swarm.delete(key)
    expect(ids(await swarm.list())).toEqual(["waiting"])
  })

  it("moves a suspended run to another store and back, where it goes on", async () => {
    const swarm = (await open()).swarm({ ...options, script: ["done"] })
    const other = createSwarm({
      name: "test",
      ...options,
      store: MemoryStore.layer,
      model: ScriptedModel.layer([call("client")])
    })
    const before = await (await other.run({ ...key, tasks: [...one, ...ask] })).result
    const lines = await collect(other.export(key))
    await other.close()
    expect(await swarm.import(lines)).toEqual(key)
    expect([await swarm.get(key), await collect(swarm.export(key))]).toEqual([before, lines])
    expect((await rejection(swarm.import(lines)))._tag).toBe("RunExists")
    const [{ toolCallId }] = entry(before, "t").pendingClientCalls
    expect(outputOf(await swarm.carryOn({ clientToolResults: { t: [{ toolCallId, output: 1 }] } }), "t")).toBe("done")
  })

  it("refuses a cut or damaged export, naming the line, and imports nothing", async () => {
    const swarm = (await open()).swarm(options)
    await swarm.finish(one)
    const lines = await collect(swarm.export(key))
    await swarm.delete(key)
    const damaged = [
      [[], 1],
      [lines.slice(1), 1],
      [lines.slice(0, -1), 6],
      [lines.with(5, lines[5].slice(0, 30)), 6],
      [lines.toSpliced(2, 1), 3],
      [lines.with(4, lines[4].replace("AQ==", "Ag==")), 5],
      [[...lines, lines[5]], 7]
    ]
    for (const [given, line] of damaged)
      expect((await rejection(swarm.import(given))).message).toContain(`line ${line}:`)
    expect((await rejection(swarm.import(lines.with(0, lines[0].replace('"format":2', '"format":3')))))._tag).toBe(
      "FormatTooNew"
    )
    expect(ids(await swarm.list())).toEqual([])
  })

  it("does not delete a run that finishes while the call is under way", async () => {
    const [world, working] = [await open(), gate()]
    const handle = await world
      .swarm({ reducers: { r: { execute: () => working } } })
      .run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
    const finish = Effect.promise(() => (working.open(), handle.result))
    const deleter = world.swarm({ wrap: (store) => ({ delete: (run) => Effect.zipRight(finish, store.delete(run)) }) })
    expect((await rejection(deleter.delete(key)))._tag).toBe("RunNotFinished")
  })
}
