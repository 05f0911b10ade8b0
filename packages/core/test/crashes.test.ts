import { Facet, MemoryStore, StoreError } from "@effect-swarm/core"
import { expect, test } from "@effect/vitest"
import { Effect, Logger, Schema } from "effect"
import { vi } from "vitest"
import { collect, gate, journal, key, never, rejection, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)

const one = [{ id: "t", reducer: "r" }]

const logTo = (lines) =>
  Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => lines.push(String(message)))
  )

const broken = () => {
  throw new TypeError("postgres://me:hunter22@db broke")
}

test.each([
  ["commit", () => 1],
  ["renew", never],
  ["inbox", never],
  ["watch", never]
])("a store whose %s throws is logged without its secrets, and every reader ends", async (member, execute) => {
  const [lines, started] = [[], gate()]
  const swarm = (await open()).swarm({
    leaseTtl: 90,
    reducers: { r: { execute: () => started.then(execute) } },
    wrap: (store) => ({ [member]: (...args) => (args[1] === "commit" ? store.watch(...args) : broken()) }),
    layer: logTo(lines)
  })
  const handle = await swarm.run({ ...key, tasks: one })
  const readers = [handle.result, collect(handle.events()), collect(swarm.events(key))].map(rejection)
  started.open()
  for (const error of await Promise.all(readers))
    expect(error).toMatchObject({ _tag: "DriverCrashed", error: { _tag: "TypeError" } })
  expect(lines).toEqual([expect.stringContaining("TypeError: postgres://me:[redacted]@db broke")])
})

test("a worker goes on claiming after its store has thrown", async () => {
  const lines = []
  const wrap = (store) => ({ claim: (...args) => (lines.length === 0 ? broken() : store.claim(...args)) })
  const swarm = (await open()).swarm({ reducers: { r: { execute: () => 1 } }, wrap, layer: logTo(lines) })
  const handle = await swarm.enqueue({ ...key, tasks: one })
  await swarm.startWorker()
  expect([(await handle.result).run.status, lines]).toEqual([
    "completed",
    [expect.stringContaining("cannot claim runs")]
  ])
})

test.each([
  ["list", (swarm) => swarm.list()],
  ["list", (swarm) => swarm.pendingApprovals()],
  ["head", (swarm) => swarm.get(key)],
  ["events", (swarm) => swarm.getTask(key, "t")],
  ["bodies", (swarm) => swarm.bodies(key, [4])],
  ["events", (swarm) => collect(swarm.export(key))],
  ["events", (swarm) => swarm.readChannel(key, "main")]
])("a read rides out an outage of the store's %s: %s", async (member, read) => {
  const world = await open()
  const options = { reducers: { r: { execute: () => 1 } } }
  await world.swarm(options).finish(one)
  let failures = 2
  // It is only like the package's own error, as one from a second copy would be.
  const down = Effect.fail({ ...new StoreError({ message: "Down.", transient: true }) })
  const wrap = (store) => ({ [member]: (...args) => (failures-- > 0 ? down : store[member](...args)) })
  expect(await read(world.swarm({ ...options, wrap }))).toEqual(await read(world.swarm(options)))
  expect(failures).toBeLessThan(0)
})

const Noted = Schema.Struct({
  type: Schema.Literal("notes:value.noted"),
  value: Schema.Number,
  extra: Schema.optional(Schema.Unknown)
})

const noting = (fields) => [{ event: { type: "notes:value.noted", value: 1, ...fields } }]

const notes = {
  name: "notes",
  events: Noted,
  requests: Schema.String,
  initial: () => ({ last: undefined }),
  apply: (state, event) => {
    if (event.type === "notes:value.noted") state.last = event
    if (event.extra === "apply") broken()
  },
  decide: (_, command) => {
    if (command === "decide") broken()
    if (command === "borrowed") return { drafts: [{ event: { type: "task.waiting", taskId: "t" } }] }
    return {
      drafts: noting(
        command === "infinite" ? { value: Infinity } : { extra: command === "date" ? new Date(0) : command }
      )
    }
  },
  next: ({ last }) => (last?.extra === "next" ? broken() : []),
  wakeAt: () => undefined
}

const withNotes = { facets: [notes], reducers: { r: { replay: "safe", execute: never } } }

test.each(["decide", "infinite", "borrowed", "apply", "next"])(
  "a request from elsewhere that meets a faulty facet (%s) is refused, and leaves the inbox",
  async (command) => {
    const world = await open()
    await world.swarm({ ...withNotes, layer: logTo([]) }).run({ ...key, tasks: one })
    const other = world.swarm(withNotes)
    const refusal = await rejection(other.request(key, Facet.request(notes, command)))
    expect([refusal._tag, refusal.message.includes("hunter22"), (await world.head()).hasRequests]).toEqual([
      "RequestRefused",
      false,
      false
    ])
    await other.cancel(key)
    const types = (await journal(other)).map(({ type }) => type)
    expect([types.at(-1), types.includes("notes:value.noted")]).toEqual(["run.settled", false])
  }
)

test("a facet's state has its events as they are read back", async () => {
  const applied = vi.fn(notes.apply)
  const swarm = (await open()).swarm({ ...withNotes, facets: [{ ...notes, apply: applied }] })
  await swarm.run({ ...key, tasks: one, requests: [Facet.request(notes, "date")] })
  expect(applied.mock.calls.flatMap(([, { extra }]) => extra ?? [])).toEqual(["1970-01-01T00:00:00.000Z"])
})

test.each([
  [{ type: "task.teleported", taskId: "t" }, "FormatTooNew"],
  [{ type: "notes:value.forgotten" }, "FormatTooNew"],
  [{ type: "run.upgraded", format: 3 }, "FormatTooNew"],
  [{ type: "task.started", taskId: 7 }, "RunDamaged"],
  [{ type: "notes:value.noted", value: "one" }, "RunDamaged"],
  [{ taskId: "t" }, "RunDamaged"]
])("a journal that holds %j is %s", async (event, tag) => {
  const world = await open()
  await world.swarm(withNotes).enqueue({ ...key, tasks: one })
  const data = JSON.stringify({ ...event, timestamp: 1 })
  const wrap = (store) => ({ events: (...args) => Effect.map(store.events(...args), (texts) => texts.with(1, data)) })
  expect((await rejection(world.swarm({ ...withNotes, wrap }).get(key)))._tag).toBe(tag)
})

test("an inbox that can't be read stops the driver, so that no request goes unheard", async () => {
  const wrap = () => ({ inbox: () => new StoreError({ message: "No key.", transient: false }) })
  const swarm = (await open()).swarm({ reducers: { r: { execute: never } }, wrap, layer: logTo([]) })
  expect(await rejection(swarm.finish(one))).toMatchObject({ _tag: "StoreError", message: "No key." })
})
