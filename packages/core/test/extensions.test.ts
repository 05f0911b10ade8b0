import { Facet, MemoryStore, ModelRefusal, ModelUnavailable } from "@effect-swarm/core"
import { expect, test } from "@effect/vitest"
import { Effect, Schedule, Schema } from "effect"
import { vi } from "vitest"
import { ask, call, entry, gate, journal, key, never, outputOf, rejection, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)

const good = { content: [{ type: "text", text: "Hi." }], finish: "stop" }

const giving = (reply) => ({ generate: () => Effect.succeed(reply) })

test.each([
  ["reply: finish", giving({ ...good, finish: "refusal" })],
  ["reply: content.0.arguments", giving({ ...good, content: [{ type: "tool-call", name: "x", arguments: {} }] })],
  ["reply", giving(undefined)],
  ["definition: maxOutputTokens", { maxOutputTokens: Number.NaN }],
  ["definition: id", { id: 7 }],
  ["price: input", { price: () => Effect.succeed({ input: Number.NaN, output: 1 }) }]
])("a model with a faulty %s fails its task, and leaves the journal whole", async (fault, fields) => {
  const model = { id: "mine", provider: "me", maxOutputTokens: 10, ...giving(good), ...fields }
  const world = await open()
  const snapshot = await world.swarm({ agents: { a: { model } } }).finish(ask)
  expect(entry(snapshot, "t").error).toMatchObject({ _tag: "InvalidValue", message: expect.stringContaining(fault) })
  expect((await journal(world.swarm({ agents: { a: {} } }))).at(-1).type).toBe("run.settled")
})

/** Counts the run's completed tasks, and takes notes from outside. */
const tally = (spoil = (event) => event) => {
  const Noted = Schema.Struct({ type: Schema.Literal("tally:count.noted"), count: Schema.Number })
  return {
    name: "tally",
    events: Noted,
    requests: Schema.Literal("note", "object"),
    initial: () => ({ done: 0, noted: 0 }),
    apply: (state, event) => {
      if (event.type === "task.completed") state.done++
      if (event.type === "tally:count.noted") state.noted = event.count
    },
    decide: (_, command) => (command === "object" ? "I object." : { drafts: [] }),
    next: ({ done, noted }) => (done > noted ? [{ event: spoil({ type: "tally:count.noted", count: done }) }] : []),
    wakeAt: () => undefined
  }
}

const two = { reducers: { one: { execute: () => 1 } } }
const tasks = [
  { id: "a", reducer: "one" },
  { id: "b", reducer: "one", dependsOn: ["a"] }
]

test("a facet journals what follows from its state, and may refuse a request", async () => {
  const facet = tally()
  const swarm = (await open()).swarm({ ...two, facets: [facet] })
  const refused = await rejection(swarm.finish(tasks, { requests: [Facet.request(facet, "object")] }))
  expect(refused.message).toContain("I object.")
  await swarm.finish(tasks, { requests: [Facet.request(facet, "note")] })
  expect((await journal(swarm)).flatMap(({ count }) => count ?? [])).toEqual([1, 2])
})

test("a facet without requests takes none from outside", async () => {
  const { requests: _, ...facet } = tally()
  const swarm = (await open()).swarm({ ...two, facets: [facet] })
  const refused = await rejection(swarm.finish(tasks, { requests: [Facet.request(facet, "note")] }))
  expect(refused.message).toContain('The facet "tally" takes no such request.')
})

test("a facet's event that its Schema refuses is never written", async () => {
  const world = await open()
  const faulty = world.swarm({ ...two, facets: [tally((event) => ({ ...event, count: "many" }))] })
  expect((await rejection(faulty.finish(tasks))).message).toContain("count")
  const mended = world.swarm({ ...two, facets: [tally()] })
  expect((await mended.carryOn({ retryTaskIds: ["a"] })).run.status).toBe("completed")
})

test("a function where a binding belongs is named as the fault", async () => {
  const { swarm } = await open()
  expect(() => swarm({ reducers: { one: () => 1 } })).toThrow('The reducer "one": Expected an object, actual')
})

test("a refusal is final, whatever the model's retry schedule says", async () => {
  const script = [{ error: new ModelRefusal({ message: "No." }) }, "Yes."]
  const swarm = (await open()).swarm({ agents: { a: {} }, script, model: { retry: Schedule.forever } })
  expect([entry(await swarm.finish(ask), "t").error._tag, swarm.requests.length]).toEqual(["ModelRefusal", 1])
})

const own = (fields) => ({ id: "mine", provider: "me", maxOutputTokens: 10, ...fields })

test("a model may be written with promises, and fail with the port's errors", async () => {
  const replies = [
    Promise.resolve(new ModelUnavailable({ message: "Busy." })),
    { ...good, usage: { inputTokens: 1, outputTokens: 1 } }
  ]
  const generate = async () => {
    const reply = await replies.shift()
    if (reply._tag) throw reply
    return reply
  }
  const model = own({ generate, price: async () => ({ input: 1, output: 2 }), retry: Schedule.once })
  const snapshot = await (await open()).swarm({ agents: { a: { model } } }).finish(ask)
  expect([outputOf(snapshot, "t"), snapshot.run.usage.usd, snapshot.run.usage.modelCalls]).toEqual(["Hi.", 0.000003, 1])
})

test("such a model's signal aborts with its task, and a call that only threw still counts", async () => {
  const [world, asked] = [await open(), gate()]
  const swarm = world.swarm({
    agents: { a: { model: own({ generate: (_, { signal }) => (asked.open(signal), never()) }) } }
  })
  const handle = await swarm.run({ ...key, tasks: ask })
  const signal = await asked
  await handle.cancel()
  expect(signal.aborted).toBe(true)
  const throwing = world.swarm({
    agents: { a: { model: own({ generate: () => Promise.reject(new RangeError("Odd.")) }) } }
  })
  const failed = entry(await throwing.finish(ask, { runId: "other" }), "t")
  expect([failed.error._tag, failed.usage.unknown.modelCalls]).toEqual(["RangeError", 1])
})

test("content and errors from a second copy of the package count as its own", async () => {
  vi.resetModules()
  const copy = await import("@effect-swarm/core")
  expect(copy.ModelRefusal).not.toBe(ModelRefusal)
  const file = { type: "file", mediaType: "image/png", data: new Uint8Array([1]) }
  const tools = { look: { description: "", execute: () => copy.Tool.content([file]) } }
  const script = [call("look"), call("look"), { error: new copy.ContextOverflow({ message: "Too long." }) }, "Seen."]
  const swarm = (await open()).swarm({ agents: { a: { tools } }, script })
  expect(outputOf(await swarm.finish(ask), "t")).toBe("Seen.")
  expect(swarm.requests[1].messages.at(-1).results[0].content).toEqual([file])
})
