import { Facet, MemoryStore, ModelRefusal } from "@effect-swarm/core"
import { expect, test } from "@effect/vitest"
import { Effect, Schedule, Schema } from "effect"
import { ask, entry, journal, rejection, worldOn } from "./support.ts"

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
