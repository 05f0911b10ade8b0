import { getEventListeners } from "node:events"
import { MemoryStore, Swarm, SwarmStore } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it, test } from "@effect/vitest"
import { Context, Deferred, Effect, HashMap, Layer, Logger, Option } from "effect"
import { vi } from "vitest"
import { ask, call, entry, gate, key, outputOf, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)

const Sink = Context.GenericTag("Sink")

const finish = (definition, tasks) =>
  Effect.flatMap(definition, (swarm) => Effect.flatMap(swarm.run({ ...key, tasks }), (run) => run.result))

const whereAmI = Effect.all([
  Effect.map(Effect.option(Effect.currentSpan), (span) => Option.getOrUndefined(span)?.name),
  Effect.map(Effect.logAnnotations, (all) => Object.fromEntries(HashMap.toEntries(all)))
])

it.live("the store's writes and the handlers have the caller's span and annotations, and not its services", () =>
  Effect.gen(function* () {
    const seen = []
    const note = (what) =>
      Effect.map(Effect.zip(whereAmI, Effect.serviceOption(Sink)), ([place, sink]) =>
        seen.push([what, ...place, sink._tag])
      )
    const store = Layer.effect(
      SwarmStore.SwarmStore,
      Effect.map(SwarmStore.SwarmStore, (inner) => ({
        ...inner,
        create: (creation) => Effect.zipRight(note("create"), inner.create(creation)),
        commit: (...args) => Effect.zipRight(note("commit"), inner.commit(...args))
      }))
    )
    const Def = Swarm.define({ name: "traced", reducers: { r: { execute: () => note("handler") } } })
    yield* finish(Def, [{ id: "t", reducer: "r" }]).pipe(
      Effect.withSpan("request"),
      Effect.annotateLogs("user", "ada"),
      Effect.provideService(Sink, {}),
      Effect.provide(Def.layer.pipe(Layer.provide(store), Layer.provide(MemoryStore.layer)))
    )
    const labels = { user: "ada", ...key }
    expect(seen).toEqual([
      ["create", "request", labels, "None"],
      ["handler", "request", { ...labels, taskId: "t" }, "None"],
      ["commit", "request", labels, "None"]
    ])
  })
)

test("what a reducer, a tool or a hook acquires is released as it ends", async () => {
  const log = []
  const holding = (name, value) => () =>
    Effect.acquireRelease(
      Effect.sync(() => (log.push(`+${name}`), value)),
      () => Effect.sync(() => log.push(`-${name}`))
    )
  const swarm = (await open()).swarm({
    reducers: { r: { execute: holding("reducer", 1) } },
    agents: {
      a: {
        tools: { t: { description: "", execute: async () => holding("tool", 1)() } },
        verify: holding("verify", { status: "accepted" })
      }
    },
    script: [call("t"), "Done."]
  })
  await swarm.finish([
    { id: "first", reducer: "r" },
    { ...ask[0], dependsOn: ["first"] }
  ])
  expect(log.join(" ")).toBe("+reducer -reducer +tool -tool +verify -verify")
})

it.live("an Effect from onToken has the layer's services, outlives its attempt, and ends with the layer", () =>
  Effect.gen(function* () {
    const [heard, log] = [yield* Deferred.make(), []]
    const onToken = ({ text }) =>
      Effect.gen(function* () {
        yield* Deferred.succeed(heard, [(yield* Sink).name, text, (yield* whereAmI)[1].taskId])
        yield* Effect.onInterrupt(Effect.never, () => Effect.sync(() => log.push("interrupted")))
      })
    const Def = Swarm.define({ name: "streaming", agents: { a: {} }, onToken })
    const services = Layer.mergeAll(
      MemoryStore.layer,
      ScriptedModel.layer(["Hi"]),
      Layer.succeed(Sink, { name: "sink" })
    )
    yield* Effect.provide(
      Effect.map(finish(Def, ask), () => log.push("finished")),
      Layer.provide(Def.layer, services)
    )
    expect([yield* heard, log]).toEqual([
      ["sink", "Hi", "t"],
      ["finished", "interrupted"]
    ])
  })
)

it.live("an onToken that fails is logged, once for a call", () =>
  Effect.gen(function* () {
    const logged = []
    const Def = Swarm.define({ name: "streaming", agents: { a: {} }, onToken: () => Sink })
    const logger = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => logged.push(String(message)))
    )
    yield* finish(Def, ask).pipe(
      Effect.provide(Def.layer),
      Effect.provide([MemoryStore.layer, ScriptedModel.layer(["One two three."]), logger])
    )
    expect(logged).toEqual([expect.stringContaining("onToken failed: Service not found: Sink")])
  })
)

const gated = {
  agents: { a: { tools: { pay: { description: "", needsApproval: true, execute: () => "Paid." } } } },
  script: ({ messages }) => (messages.length > 1 ? "Done." : call("pay"))
}

const approvalOf = (snapshot) => ({
  approvals: { t: [{ approvalId: entry(snapshot, "t").pendingApprovals[0].approvalId, approved: true }] }
})

test.each([
  ["here", (swarm) => swarm],
  ["elsewhere, unannounced", (_, world) => world.swarm(gated)]
])("a run's signal is let go when it suspends and then completes %s", async (_, where) => {
  const world = await open()
  const swarm = world.swarm({ ...gated, pollInterval: 5, wrap: () => ({ watch: () => Effect.void }) })
  const { signal } = new AbortController()
  const suspended = await swarm.finish(ask, { signal })
  expect(getEventListeners(signal, "abort")).toHaveLength(1)
  expect((await where(swarm, world).carryOn(approvalOf(suspended))).run.status).toBe("completed")
  await vi.waitFor(() => expect(getEventListeners(signal, "abort")).toHaveLength(0), 20_000)
})

test("a signal still cancels its run while that is suspended", async () => {
  const [world, controller] = [await open(), new AbortController()]
  await world.swarm(gated).finish(ask, { signal: controller.signal })
  controller.abort()
  await vi.waitFor(async () => expect((await world.head()).status).toBe("cancelled"), 20_000)
})

const tagOf = (promise) =>
  promise.then(
    () => "waited",
    ({ _tag }) => _tag
  )

test.each([
  ["at once", ({ handle }) => tagOf(handle.result)],
  ["after a wait", async ({ handle }) => (await new Promise(setImmediate), tagOf(handle.result))],
  ["through a handle of its own, in a callback", ({ swarm }) => swarm.attach(key).then(({ result }) => tagOf(result))]
])("an async handler that awaits its own run %s gets AwaitsOwnRun, and nobody else does", async (_, wait) => {
  const started = gate()
  const execute = async () => wait(await started)
  const swarm = (await open()).swarm({ reducers: { r: { execute } } })
  const handle = await swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
  const { result } = handle
  started.open({ handle, swarm })
  expect(outputOf(await result, "t")).toBe("AwaitsOwnRun")
})

it.live("so does an async handler that runs the Effect API's result", () =>
  Effect.gen(function* () {
    const started = gate()
    const execute = async () => (await Effect.runPromise(Effect.flip((await started).result)))._tag
    const Def = Swarm.define({ name: "own", reducers: { r: { execute } } })
    const snapshot = yield* Effect.flatMap(Def, (swarm) =>
      swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
    ).pipe(
      Effect.flatMap((handle) => (started.open(handle), handle.result)),
      Effect.provide(Layer.provide(Def.layer, MemoryStore.layer))
    )
    expect(outputOf(snapshot, "t")).toBe("AwaitsOwnRun")
  })
)

test("an async handler may await another run", async () => {
  const execute = async (_, { runId }) =>
    runId === "child" || (await swarm.finish([{ id: "t", reducer: "r" }], { runId: "child" })).run.status
  const swarm = (await open()).swarm({ reducers: { r: { execute } } })
  expect(outputOf(await swarm.finish([{ id: "t", reducer: "r" }]), "t")).toBe("completed")
})

test("a handle still gives its result to others after a handler was refused it", async () => {
  const [started, refused] = [gate(), gate()]
  const execute = async () => refused.open(await (await started).result.catch(({ _tag }) => _tag))
  const swarm = (await open()).swarm({ reducers: { r: { execute } } })
  const handle = await swarm.run({ ...key, tasks: [{ id: "t", reducer: "r" }] })
  started.open(handle)
  expect(await refused).toBe("AwaitsOwnRun")
  expect((await handle.result).run.status).toBe("completed")
})
