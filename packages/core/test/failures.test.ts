import { Cluster } from "@effect-swarm/cluster"
import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Reducer, Runs, StoreError, Swarm, SwarmStore, Tool, Worker } from "@effect-swarm/core"
import { PgStore } from "@effect-swarm/store-pg"
import { RedisStore } from "@effect-swarm/store-redis"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { Cause, Context, Effect, Exit, Layer, Schema, Stream, Struct } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { key } from "./support.ts"

const boom = () => {
  throw new Error("boom")
}

const Touchy = Schema.String.pipe(Schema.filter((text) => text !== "boom" || boom()))

const send = Tool.make({
  description: "Sends.",
  parameters: Schema.Struct({ to: Touchy }),
  needsApproval: true,
  execute: () => "sent"
})

const Desk = Swarm.define({
  name: "desk",
  context: Touchy,
  agents: { clerk: { tools: { send } } },
  reducers: { echo: Reducer.make({ input: Touchy, execute: (_, { input }) => input }) }
})

const Hive = Colony.define({ name: "hive", maxTotalTurns: 1 })

const model = ScriptedModel.layer(({ tools }) =>
  tools.some(({ name }) => name === "send") ? { toolCalls: [{ name: "send", arguments: { to: "a" } }] } : "Done."
)

const echo = (input) => ({ id: "echo", reducer: "echo", input })
const job = { ...key, context: "c", tasks: [echo("a"), { id: "clerk", agent: "clerk", prompt: "Send." }] }
const other = { ...job, runId: "other" }

/** A run that waits for an approval, and a colony that has ended. `faults` then replaces calls of the store. */
const open = Effect.fnUntraced(function* (storeLayer = MemoryStore.layer) {
  const services = yield* Layer.build(storeLayer)
  const store = Context.get(services, SwarmStore.SwarmStore)
  const faulty = { ...store }
  const layers = Layer.provide(Layer.merge(Desk.layer, Hive.layer), [
    model,
    Layer.succeedContext(Context.add(services, SwarmStore.SwarmStore, faulty))
  ])
  const context = yield* Layer.build(layers)
  const [swarm, hive] = [Context.get(context, Desk), Context.get(context, Hive)]
  const run = yield* swarm.run(job)
  const { approvalId } = (yield* run.result).tasks[1].pendingApprovals[0]
  yield* swarm.post(key, { text: "A note." })
  const colony = yield* Effect.tap(hive.run("A goal.", { scope: "acme" }), ({ result }) => result)
  return { swarm, hive, run, colony, approvalId, store, faults: (calls) => Object.assign(faulty, calls) }
})

const started = (call) =>
  Layer.isLayer(call) ? Layer.build(call) : Effect.isEffect(call) ? call : Stream.runDrain(call)

/** The tag of the call's failure, or else what it did instead. */
const tagOf = (call) =>
  Effect.map(Effect.exit(started(call)), (exit) => {
    if (Exit.isSuccess(exit)) return "It succeeded."
    return Cause.isDie(exit.cause) ? Cause.pretty(exit.cause) : Cause.squash(exit.cause)._tag
  })

const fails = (tag, calls, prepare = open()) =>
  it.each(Object.entries(calls))(`%s is ${tag}`, async (_, call) => {
    const tagged = Effect.flatMap(prepare, (world) => tagOf(call(world)))
    expect(await Effect.runPromise(Effect.scoped(tagged))).toBe(tag)
  })

const reads = {
  get: ({ swarm }) => swarm.get(key),
  getPage: ({ swarm }) => swarm.getPage(key),
  getTask: ({ swarm }) => swarm.getTask(key, "echo"),
  conversation: ({ swarm }) => swarm.conversation(key, "clerk"),
  events: ({ swarm }) => swarm.events(key, { bodies: true }),
  bodies: ({ swarm }) => swarm.bodies(key, [1]),
  readChannel: ({ swarm }) => swarm.readChannel(key, "main"),
  pendingApprovals: ({ swarm }) => swarm.pendingApprovals(),
  export: ({ swarm }) => swarm.export(key),
  fork: ({ swarm }) => swarm.fork(key),
  result: ({ run }) => run.result,
  "a repeated run": ({ swarm }) => swarm.run({ ...job, ifExists: "resume" }),
  "a list of colonies": ({ hive }) => hive.swarm.list(),
  "a colony's snapshot": ({ colony }) => colony.snapshot()
}

describe("a wrong argument", () => {
  fails("InvalidInput", {
    "a null key": ({ swarm }) => swarm.get(null),
    "a task id that is no string": ({ swarm }) => swarm.getTask(key, 7),
    "a channel that is no string": ({ swarm }) => swarm.readClaims(key, undefined),
    "no answers": ({ swarm }) => swarm.answer(key),
    "no request": ({ swarm }) => swarm.request(key),
    "a request without a facet": ({ swarm }) => swarm.request(key, { command: 1 }),
    "no options for run": ({ swarm }) => swarm.run(),
    "a first request that is no JSON": ({ swarm }) =>
      swarm.run({ ...other, requestId: "q", requests: [{ facet: "f", command: 1n }] }),
    "a run id for resume's options": ({ swarm }) => swarm.resume("r"),
    "a limit that is no count": ({ swarm }) => swarm.claim("2"),
    "an array to import": ({ swarm }) => swarm.import(["line"]),
    "bytes to import": ({ swarm }) => swarm.import(Stream.make(new Uint8Array(1))),
    "no options for a colony": ({ hive }) => hive.run("A goal."),
    "a colony's null requestId": ({ hive }) => hive.enqueue("A goal.", { scope: "acme", requestId: null }),
    "no options for a colony's resume": ({ hive }) => hive.resume()
  })
})

describe("a layer's wrong argument", () => {
  const stores = {
    "SQLite without options": () => SqliteStore.layer(),
    "Postgres without options": () => PgStore.layer(),
    "a migration without options": () => PgStore.migrate(),
    "a pool that is none": () => PgStore.layerPool({}),
    "a schema that is no string": () => PgStore.layerPool({ on() {}, off() {} }, { schema: 7 })
  }
  fails("StoreError", stores, Effect.void)
  const others = {
    "Redis without options": () => RedisStore.layer(),
    "Redis without a client": () => RedisStore.layerClient({}),
    "null for the options of Runs": () => Runs.layer(null),
    "facets that are none": () => Layer.provide(Runs.layer({ facets: [null] }), MemoryStore.layer),
    "a colony for a worker": () => Worker.layer(Hive),
    "a colony for a runner": () => Cluster.runner(Hive, {})
  }
  fails("InvalidInput", others, Effect.void)
})

describe("a user's function that throws", () => {
  fails("InvalidGraph", { "an input's Schema": ({ swarm }) => swarm.run({ ...other, tasks: [echo("boom")] }) })
  fails("InvalidInput", {
    "the context's Schema": ({ swarm }) => swarm.run({ ...other, context: "boom" }),
    "an edit's Schema": ({ swarm }) => swarm.fork(key, { edits: { echo: { input: "boom" } } }),
    admission: ({ swarm }) => swarm.enqueue({ ...other, admission: boom })
  })
  fails("RequestRefused", {
    "a tool's Schema": ({ approvalId, swarm }) =>
      swarm.answer(key, { approvals: { clerk: [{ approvalId, approved: true, arguments: { to: "boom" } }] } })
  })
})

it("a colony's output Schema that throws is an error in its snapshot", async () => {
  let isBroken = false
  const output = Schema.String.pipe(Schema.filter(() => !isBroken || boom()))
  const Picky = Colony.define({ name: "picky", root: { output } })
  const completes = ScriptedModel.layer([
    { toolCalls: [{ name: "complete", arguments: { summary: "s", output: "o" } }] }
  ])
  const program = Effect.gen(function* () {
    const colony = yield* (yield* Picky).run("A goal.", { scope: "acme" })
    expect((yield* colony.result).output).toBe("o")
    isBroken = true
    expect((yield* colony.snapshot()).error).toEqual({ _tag: "InvalidValue", message: expect.stringMatching(/boom/) })
  })
  await Effect.runPromise(Effect.provide(program, Layer.provide(Picky.layer, [MemoryStore.layer, completes])))
})

describe("with bodies that are cut short", () => {
  const cut = (bodies) => bodies.map((body) => body?.slice(0, -1))
  const damaged = Effect.tap(open(), ({ faults, store }) =>
    faults({ bodies: (run, sequences) => Effect.map(store.bodies(run, sequences), cut) })
  )
  const lists = ["pendingApprovals", "a list of colonies"]
  fails("RunDamaged", Struct.omit(reads, "result", ...lists), damaged)

  it.each(lists)("%s names the run that it leaves out", async (name) => {
    const { unreadable } = await Effect.runPromise(Effect.scoped(Effect.flatMap(damaged, reads[name])))
    expect(unreadable).toMatchObject([{ scope: "acme", message: expect.stringContaining("damaged") }])
  })
})

describe("with a store that is down", () => {
  const down = () => new StoreError({ message: "Down.", transient: false })
  const calls = { ...reads, recover: ({ swarm }) => swarm.recover(), cancel: ({ run }) => run.cancel() }
  const broken = Effect.tap(open(), ({ faults }) => faults({ head: down, list: down, signatures: down() }))
  fails("StoreError", calls, broken)
})

describe("after the layer has closed", () => {
  const writes = {
    run: ({ swarm }) => swarm.run(other),
    message: ({ swarm }) => swarm.message(key, "clerk", "Hello."),
    fork: ({ swarm }) => swarm.fork(key),
    cancel: ({ run }) => run.cancel()
  }
  fails("SwarmClosed", writes, Effect.scoped(open()))

  const queued = Effect.scoped(Effect.tap(open(), ({ swarm }) => swarm.enqueue(other)))
  fails("SwarmClosed", { "following a run": ({ swarm }) => swarm.events({ ...key, runId: "other" }) }, queued)

  it("the stored events of an unfinished run are read without a wait", async () => {
    const { swarm } = await Effect.runPromise(queued)
    const events = await Effect.runPromise(
      Stream.runCollect(swarm.events({ ...key, runId: "other" }, { follow: false }))
    )
    expect([...events].filter(({ type }) => type === "task.created")).toHaveLength(2)
  })

  const onFile = Effect.suspend(() => {
    const folder = mkdtempSync(join(tmpdir(), "failures-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    return open(SqliteStore.layer({ path: join(folder, "swarm.db") }))
  })
  fails("StoreError", { "a read of a closed store": reads.get }, Effect.scoped(onFile))
})
