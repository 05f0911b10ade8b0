import { MemoryStore, Swarm } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { entry, journal, key, rejection, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)
const r = { execute: () => 1 }
const chain = (length, reducer = "r") =>
  Array.from({ length }, (_, n) => ({ id: `${n}`, reducer, dependsOn: n ? [`${n - 1}`] : [] }))

it("refuses too many tasks, and too large a graph, naming the limit", async () => {
  const swarm = (await open()).swarm({ reducers: { r } })
  expect((await rejection(swarm.finish(Array.from({ length: 200_001 })))).message).toContain(
    "200,001 tasks, and the limit is 200,000"
  )
  const input = "x".repeat(2 ** 24)
  expect((await rejection(swarm.finish(chain(1000).map((task) => ({ ...task, input }))))).message).toContain(
    "the limit is 128 MiB"
  )
})

it("shows a very long cycle in a short message", async () => {
  const tasks = chain(50_000)
  tasks[0].dependsOn = ["49999"]
  const { faults } = await rejection((await open()).swarm({ reducers: { r } }).finish(tasks))
  expect(faults).toEqual([expect.stringMatching(/^.{0,400}\(49,979 more\) -> "1" -> "0"\.$/)])
})

it("blocks a long chain over several commits, and goes on after a crash between them", async () => {
  const world = await open()
  const reducers = { r: { execute: () => Effect.fail("no") } }
  const sizes = []
  const dying = (store) => ({
    commit: (run, commit) => {
      if (sizes.some((size) => size > 1000)) return Effect.die(new Error("crash"))
      sizes.push(commit.events.length)
      return store.commit(run, commit)
    }
  })
  await rejection(world.swarm({ reducers, wrap: dying }).finish(chain(12_000)))
  expect(Math.max(...sizes)).toBeLessThan(6000)
  expect((await world.swarm({ reducers }).carryOn()).run).toMatchObject({
    status: "partial",
    counts: { blocked: 11_999 }
  })
})

it("stops spawning at depth 64", async () => {
  const deeper = { execute: (_, { spawn }) => spawn([{ key: "d", reducer: "deeper" }]) }
  const { tasks } = await (
    await open()
  )
    .swarm({ dynamic: {}, reducers: { deeper } })
    .finish([{ id: "t", reducer: "deeper" }])
  expect([tasks.length, tasks.at(-1).error.message]).toEqual([
    65,
    expect.stringContaining("65 deep, and maxSpawnDepth is 64")
  ])
})

it.each([
  [{ budjet: {} }, "budjet: is unexpected"],
  [{ budget: { usd: -1 } }, "budget.usd"],
  [{ concurrency: 0 }, "concurrency"],
  [{ leaseTtl: 0 }, "leaseTtl"],
  [{ dynamic: { maxSpawnDepth: 65 } }, "maxSpawnDepth"],
  [{ admission: [{ key: "k", limit: {}, window: "week" }] }, "window"],
  [{ reducers: { r: {} } }, 'The reducer "r": execute: is missing'],
  [{ reducers: { r }, agents: { r: {} } }, "both an agent and a reducer"],
  [{ agents: { a: { output: Schema.BigIntFromSelf } } }, "cannot be put to a model"],
  [{ agents: { a: { tools: { "a b": { description: "" } } } } }, 'tool "a b"'],
  [{ agents: { a: { tools: { t: { description: "", needsAproval: true } } } } }, "needsAproval: is unexpected"],
  [{ agents: { a: { tools: { t: { description: "", parameters: Schema.String } } } } }, "must describe an object"]
])("refuses the definition %j", (options, problem) => {
  expect(() => Swarm.define({ name: "test", ...options })).toThrow(problem)
})

it("refuses bad arguments with the field's name, and stores nothing", async () => {
  const swarm = (await open()).swarm({ reducers: { r }, context: Schema.Struct({ user: Schema.String }) })
  const good = { ...key, tasks: [], context: { user: "u" } }
  const calls = [
    [() => swarm.run({ ...good, scope: undefined }), "scope"],
    [() => swarm.run({ ...good, runId: "x".repeat(1025) }), "the limit is 1,024"],
    [() => swarm.run({ ...good, budget: { dollars: 1 } }), "dollars"],
    [() => swarm.run({ ...good, context: {} }), "user: is missing"],
    [() => swarm.run({ ...good, tasks: undefined }), "must be an array"],
    [() => swarm.get("r"), "runId"]
  ]
  for (const [call, problem] of calls) expect((await rejection(call())).message).toContain(problem)
  expect((await swarm.list()).items).toEqual([])
})

it("reports a run with an unreadable or missing event as damaged, and one from a newer release as such", async () => {
  const world = await open()
  await world.swarm({ reducers: { r } }).finish(chain(1))
  const events = (change) => (store) => ({ events: (...args) => Effect.map(store.events(...args), change) })
  const newer = (store) => ({
    head: (run) => Effect.map(store.head(run), (head) => ({ ...head, signature: '{"format":3}' }))
  })
  const failureWith = (wrap) => rejection(world.swarm({ wrap }).get(key))
  expect((await failureWith(events((texts) => texts.with(1, "{")))).message).toContain(
    "damaged: event 2 cannot be read"
  )
  expect((await failureWith(events(() => []))).message).toContain("damaged: event 1 of 5 is missing")
  expect((await failureWith(() => ({ bodies: () => Effect.succeed([undefined]) }))).message).toContain(
    "body of event 4"
  )
  expect(await failureWith(newer)).toMatchObject({ _tag: "FormatTooNew", found: 3, supported: 2 })
  expect([(await journal(world.swarm({}))).length, entry(await world.swarm({}).get(key), "0").status]).toEqual([
    5,
    "completed"
  ])
})
