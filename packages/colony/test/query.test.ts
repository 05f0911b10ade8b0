import { Colony, ColonyState } from "@effect-swarm/colony"
import { MemoryStore, Model, ModelRefusal, Runs } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { Effect, Layer } from "effect"
import { describe, expect, onTestFinished, test } from "vitest"
import { onEveryStore } from "../../../test-support/everyStore.ts"
import { calls, cast, coloniesOn, colonyOf, done, format1, key, member, open, rejection } from "./support.ts"

const post = (channel, body, more) => ["post", { channel, body, ...more }]
const texts = ({ items }) => items.map(({ text }) => text)
const ids = ({ items }) => items.map(({ id }) => id)

const withRuns = (store, use) =>
  Effect.runPromise(
    Effect.provide(Effect.flatMap(Runs.Runs, use), Layer.provide(Runs.layer({ facets: [ColonyState.facet] }), store))
  )

const pagesOf = async (run, query, between = async () => {}) => {
  const pages = [await run.query(query)]
  while (pages.at(-1).cursor) {
    await between()
    pages.push(await run.query({ ...query, cursor: pages.at(-1).cursor }))
  }
  return pages
}

/** The agent's arguments, the host's if they differ, and what both find. */
const cases = [
  [
    { channel: "#North", types: ["post"] },
    undefined,
    ["地下の湖は深い", "A deep pool, deep and cold.", "A ledge over a pool."]
  ],
  [{ author: "a", types: ["post"] }, undefined, ["Bring a rope."]],
  [{ author: "lab" }, undefined, ["The pool is safe to drink."]],
  [{ kind: "assay" }, undefined, ["The pool is safe to drink."]],
  [{ to: "root" }, undefined, ["Bring a rope."]],
  [{ to: "a" }, undefined, ["A ledge over a pool."]],
  [{ tags: ["DANGER", "none"] }, undefined, ["A ledge over a pool."]],
  [{ text: "deep pool", author: "root" }, undefined, ["A deep pool, deep and cold.", "A ledge over a pool."]],
  [{ text: "地下" }, undefined, ["地下の湖は深い"]],
  [{ text: "granite" }, undefined, []],
  [
    { since_id: 0, types: ["post"], limit: 2 },
    { afterSequence: 0, types: ["post"], limit: 2 },
    ["The pool is safe to drink.", "A ledge over a pool."]
  ]
]

const survey = {
  paused: true,
  members: [member("a")],
  scripts: {
    root: [
      calls(
        ["create_channel", { name: "north", purpose: "Upper passages" }],
        ["create_channel", { name: "water", purpose: "Streams" }],
        post("north", "A ledge over a pool.", { tags: ["danger"], to: "a" }),
        post("water", "A deep pool, deep and cold."),
        post("north", "地下の湖は深い"),
        ["merge_channels", { from: "north", to: "water" }],
        ["subscribe", { types: ["done"] }],
        ["idle"]
      ),
      calls(...cases.map(([args]) => ["query", args]))
    ],
    a: ({ request }) =>
      JSON.stringify(request.messages).includes("A ledge")
        ? calls(post("main", "Bring a rope.", { to: "root" }), done())
        : calls(["subscribe", { tags: ["danger"] }], ["idle"])
  }
}

const assay = { text: "The pool is safe to drink.", kind: "assay", data: { ph: 7, sample: new Uint8Array([1]) } }

onEveryStore((storeLayer) => {
  test("the host finds what an agent finds, with a handle or with only the store, and writes nothing", async () => {
    const world = await coloniesOn(storeLayer)()
    const colony = world.colony(survey)
    const run = await colony.start()
    const { id } = await colony.swarm.post(key, assay, { by: "lab" })
    expect((await run.query({ text: "drink" })).items).toEqual([
      {
        ...assay,
        id,
        type: "post",
        timestamp: (await colony.swarm.readChannel(key, "main"))[0].timestamp,
        author: "lab",
        channel: "main",
        tags: [],
        refs: [],
        claimedBy: [],
        pinned: false
      }
    ])
    await run.configure({ paused: false })
    await run.result
    const head = await world.head()
    const { replies } = colony.seenBy("root")[2]
    for (const [index, [args, query = args, expected]] of cases.entries()) {
      const found = await run.query(query)
      expect(texts(found), JSON.stringify(query)).toEqual(expected)
      expect(ids(found)).toEqual(replies[index].events.map((event) => event.id))
      expect(await withRuns(Layer.succeedContext(world.services), (runs) => Colony.query(runs, key, query))).toEqual(
        found
      )
    }
    expect(replies[3].events[0].kind).toBe("assay")
    expect(await world.head()).toEqual(head)
  })
})

test("a handle of the Effect API shows pins and claims, and filters by them", async () => {
  const model = cast({
    root: [
      calls(post("main", "Dig."), post("main", "Dive.")),
      ({ replies }) => calls(["pin", { event_id: replies[0].id }], ["claim", { event_id: replies[0].id }]),
      { error: new ModelRefusal({ message: "No more." }) }
    ]
  })
  const Survey = Colony.define({ name: "c" })
  const [pinned, unclaimed] = await Effect.gen(function* () {
    const run = yield* (yield* Survey).run("Map.", key)
    yield* run.result
    return yield* Effect.forEach([{ pinned: true }, { unclaimed: true, types: ["post"] }], run.query)
  }).pipe(Effect.provide(Survey.layer), Effect.provide([MemoryStore.layer, Model.layer(model)]), Effect.runPromise)
  expect(pinned.items).toMatchObject([{ text: "Dig.", pinned: true, claimedBy: ["root"] }])
  expect(texts(unclaimed)).toEqual(["Dive."])
})

describe("pages", () => {
  const filler = " limestone and flowstone".repeat(400)
  const noteAt = (index) => `Note ${index}.${" bats".repeat(1 + (index % 7))}${filler}`

  test.each([{}, { afterSequence: 0 }, { text: "bats" }])(
    "those of %j give each of hundreds of long notes once and whole, while more are posted",
    async (order) => {
      const colony = await colonyOf({ paused: true })
      const run = await colony.start()
      const notes = Array.from({ length: 300 }, (_, index) => noteAt(index))
      await Promise.all(notes.map((text) => colony.swarm.post(key, { text, kind: "old" })))
      const query = { ...order, kind: "old" }
      const whole = await run.query({ ...query, limit: 1000 })
      expect(texts(whole).toSorted()).toEqual(notes.toSorted())
      const pages = await pagesOf(run, query, async () => {
        await colony.swarm.post(key, { text: "bats bats bats" })
        expect((await run.query({ text: "bats", limit: 1 })).items[0].text).toBe("bats bats bats")
      })
      expect(pages.map(({ items }) => items.length)).toEqual([100, 100, 100])
      expect(pages.flatMap(ids)).toEqual(ids(whole))
    }
  )

  test("a key that names another run after a deletion searches that run", async () => {
    const world = await open()
    const search = (text) => withRuns(Layer.succeedContext(world.services), (runs) => Colony.query(runs, key, { text }))
    for (const word of ["gypsum", "basalt"]) {
      const colony = world.colony({ scripts: { root: [calls(post("main", word))] } })
      await colony.finish()
      expect(texts(await search(word))).toEqual([word])
      await colony.swarm.delete(key)
    }
  })
})

test.each([
  [{ channel: "mains" }, /^There is no channel named "mains"\. Did you mean "main"\?$/],
  [{ to: "rot" }, /no agent named "rot"\. There are: "root"/],
  [{ types: ["note"] }, /no event type\. Use one of: post, /],
  [{ tag: "x" }, /tag.*unexpected/],
  [{ limit: 1001 }, /limit/],
  [{ cursor: "x" }, /cursor of the page before/],
  ["bats", /^The query: /]
])("the query %j is refused", async (query, message) => {
  const run = await (await colonyOf({ paused: true })).start()
  expect(await rejection(run.query(query))).toMatchObject({
    _tag: "InvalidInput",
    message: expect.stringMatching(message)
  })
})

test("a run that is no colony is refused", async () => {
  const store = Layer.succeedContext((await open()).services)
  const swarm = createSwarm({ name: "graph", store })
  onTestFinished(swarm.close)
  await swarm.run({ ...key, tasks: [] })
  const error = await withRuns(store, (runs) => Effect.flip(Colony.query(runs, key)))
  expect(error).toMatchObject({ _tag: "InvalidInput", message: 'Run "r" is no colony.' })
})

test("a colony that format 1 stored is searched", async () => {
  const stored = { scope: "finished", runId: "colony" }
  const { items } = await withRuns(format1(), (runs) =>
    Colony.query(runs, stored, { text: "trouve 地下", author: "scout" })
  )
  expect(items).toMatchObject([{ type: "post", channel: "main", text: "Trouvé 地下" }])
})
