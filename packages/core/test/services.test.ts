import {
  Budgets,
  Journal,
  LeaseLost,
  Leases,
  MemoryStore,
  Runs,
  Scheduler,
  Swarm,
  SwarmStore,
  TaskRunner,
  Worker
} from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it, test } from "@effect/vitest"
import { Context, Deferred, Effect, Layer, Stream, TestClock } from "effect"
import { ask, call, entry, gate, key, never, rejection, worldOn } from "./support.ts"

const open = worldOn(() => MemoryStore.layer)

const wrapped = (tag, layer, wrap) =>
  Layer.provide(
    Layer.effect(
      tag,
      Effect.map(tag, (inner) => ({ ...inner, ...wrap(inner) }))
    ),
    layer
  )

const one = [{ id: "t", reducer: "r" }]

const finish = (definition, tasks = one) =>
  Effect.flatMap(definition, (swarm) => Effect.flatMap(swarm.run({ ...key, tasks }), (run) => run.result))

it.live("each service can be wrapped, and every one of them is used", () =>
  Effect.gen(function* () {
    const used = new Set()
    const spied = (name, { [name]: tag, layer }) =>
      wrapped(tag, layer, (inner) =>
        Object.fromEntries(
          Object.entries(inner).map(([member, run]) => [
            member,
            (...args) => Effect.suspend(() => (used.add(`${name}.${member}`), run(...args)))
          ])
        )
      )
    const Def = Swarm.define({ name: "spied", agents: { a: {} } })
    const services = Layer.provideMerge(
      spied("Scheduler", Scheduler),
      Layer.mergeAll(spied("Journal", Journal), spied("Leases", Leases), spied("Budgets", Budgets))
    )
    const snapshot = yield* Effect.gen(function* () {
      const swarm = yield* Def
      yield* swarm.enqueue({ ...key, tasks: ask })
      return yield* (yield* swarm.resume(key)).result
    }).pipe(
      Effect.provide(Def.layerWithoutDependencies),
      Effect.provide(services),
      Effect.provide([MemoryStore.layer, ScriptedModel.layer(["Hi."])])
    )
    expect(snapshot.run.status).toBe("completed")
    expect([...used]).toEqual(
      expect.arrayContaining([
        "Scheduler.start",
        "Journal.append",
        "Journal.events",
        "Leases.acquire",
        "Budgets.reserve",
        "Budgets.settle"
      ])
    )
  })
)

it.live("layerWithoutDependencies builds none of the four itself", () =>
  Effect.gen(function* () {
    const Def = Swarm.define({ name: "bare" })
    const exit = yield* Effect.exit(Effect.provide(Def, Layer.provide(Def.layerWithoutDependencies, MemoryStore.layer)))
    expect(String(exit.cause)).toContain("Service not found: @effect-swarm/core/Scheduler")
  })
)

it.scopedLive("definitions keep to their own stores, side by side or one inside the other's handler", () =>
  Effect.gen(function* () {
    const stores = yield* Effect.replicateEffect(Layer.build(Layer.fresh(MemoryStore.layer)), 3)
    const on = (definition, index) => Layer.provide(definition.layer, Layer.succeedContext(stores[index]))
    const define = (name, execute = () => name) => Swarm.define({ name, reducers: { r: { execute } } })
    const Inner = define("inner")
    const [A, B] = [define("a"), define("b", () => Effect.asVoid(Effect.provide(finish(Inner), on(Inner, 2))))]
    yield* Effect.provide(Effect.all([finish(A), finish(B)]), Layer.merge(on(A, 0), on(B, 1)))
    const heads = yield* Effect.forEach(stores, (store) => Context.get(store, SwarmStore.SwarmStore).head(key))
    expect(heads.map(({ definition }) => definition)).toEqual(["a", "b", "inner"])
  })
)

const reversed = (text) => [...text].toReversed().join("")
const seal = (text) => text && JSON.stringify(reversed(text))
const unseal = (text) => text && reversed(JSON.parse(text))

const sealing = wrapped(Journal.Journal, Journal.layer, (journal) => ({
  append: (append) =>
    journal.append({
      ...append,
      events: append.events.map(({ body, data }) => ({ data: seal(data), body: seal(body) }))
    }),
  events: (...args) => Effect.map(journal.events(...args), (texts) => texts.map(unseal)),
  bodies: (...args) => Effect.map(journal.bodies(...args), (texts) => texts.map(unseal))
}))

it.scopedLive("a Journal that is provided serves workers, Runs, forks and imports too", () =>
  Effect.gen(function* () {
    const Def = Swarm.define({
      name: "sealed",
      pollInterval: 5,
      reducers: { r: { replay: "safe", execute: (_, { input }) => input } }
    })
    yield* Effect.gen(function* () {
      const [swarm, runs, store] = [yield* Def, yield* Runs.Runs, yield* SwarmStore.SwarmStore]
      yield* (yield* swarm.enqueue({ ...key, tasks: [{ ...one[0], input: "secret" }] })).result
      const lines = yield* Stream.runCollect(runs.export(key))
      yield* runs.delete(key)
      yield* runs.import(Stream.fromIterable(lines))
      const fork = yield* (yield* runs.fork(key, { runId: "fork", atSequence: 2 })).result
      expect([entry(yield* runs.get(key), "t").result, entry(fork, "t").result]).toEqual([
        { output: "secret" },
        { output: "secret" }
      ])
      for (const head of yield* store.list({ limit: 9 })) {
        const stored = String(
          yield* store.bodies(
            head,
            Array.from({ length: head.sequence }, (_, index) => index + 1)
          )
        )
        expect([stored.includes("secret"), stored.includes("terces")]).toEqual([false, true])
      }
    }).pipe(
      Effect.provide([Def.layer, Worker.layer(Def), Runs.layer({ pollInterval: 5 })]),
      Effect.provide(Layer.provideMerge(sealing, MemoryStore.layer))
    )
  })
)

/** A swarm whose settled charges are noted in `bills`, by their call's id. */
const billed = (world, bills, options) =>
  world.swarm({
    model: { price: { input: 1, output: 2 } },
    ...options,
    layer: wrapped(Budgets.Budgets, Budgets.layer, (budgets) => ({
      settle: (charge) =>
        Effect.zipLeft(
          budgets.settle(charge),
          Effect.sync(() => bills.set(charge.callId, charge))
        )
    }))
  })

const totalOf = (bills) => [...bills.values()].reduce((sum, { cost }) => sum + cost.nanoUsd, 0) / 1e9

test.each([{}, { admission: [{ key: "k", limit: { usd: 5 } }] }])(
  "settled charges add up to a run's spend, under %j",
  async (limits) => {
    const bills = new Map()
    const tools = { pay: { description: "", cost: { usd: 0.5 }, execute: () => "Paid." } }
    const swarm = billed(await open(), bills, {
      agents: { a: { tools } },
      script: [call("pay"), { text: "Done.", usage: null }]
    })
    const { run } = await swarm.finish(ask, limits)
    expect([...bills.values()].map(({ isEstimate, model, scope, tool }) => [scope, tool ?? model, isEstimate])).toEqual(
      [
        ["acme", "scripted", false],
        ["acme", "pay", false],
        ["acme", "scripted", true]
      ]
    )
    expect(totalOf(bills)).toBe(run.usage.usd)
  }
)

test("the calls that a dead driver left in flight are settled by the next", async () => {
  const [world, bills, [asked, paying]] = [await open(), new Map(), [gate(), gate()]]
  const tools = { pay: { description: "", cost: { usd: 0.5 }, execute: () => (paying.open(), never()) } }
  const script = ({ messages }) => (messages[0].content[0].text === "Pay." ? call("pay") : (asked.open(), never()))
  const options = { agents: { a: { tools } }, script }
  const dead = world.swarm({
    ...options,
    model: { price: { input: 1, output: 2 } },
    leaseTtl: 100,
    wrap: (store) => ({ commit: (...args) => (dead.isDead ? Effect.die("dead") : store.commit(...args)) })
  })
  await dead.run({ ...key, tasks: [...ask, { id: "u", agent: "a", prompt: "Pay." }] })
  await Promise.all([asked, paying])
  dead.isDead = true
  await dead.close()
  const { run } = await billed(world, bills, options).carryOn()
  expect([...bills.values()].map(({ isEstimate, taskId, tool }) => [taskId, tool, isEstimate])).toEqual([
    ["t", undefined, true],
    ["u", "pay", false]
  ])
  expect(totalOf(bills)).toBeCloseTo(run.usage.unknown.usd + 0.5, 9)
})

test("a Budgets that refuses a call fails its task, and one that throws stops the driver", async () => {
  const world = await open()
  const under = (reserve) =>
    world.swarm({
      agents: { a: {} },
      script: ["Hi."],
      layer: wrapped(Budgets.Budgets, Budgets.layer, () => ({ reserve }))
    })
  const full = { key: "credit", period: "", limit: {}, used: { nanoUsd: 0, tokens: 0, modelCalls: 0 } }
  expect(entry(await under(() => Effect.succeed(full)).finish(ask), "t").error).toMatchObject({
    _tag: "BudgetExceeded",
    message: 'The shared budget "credit" has no room.'
  })
  expect(await rejection(under(() => JSON.parse("")).finish(ask, { runId: "other" }))).toMatchObject({
    _tag: "DriverCrashed",
    error: { _tag: "SyntaxError" }
  })
})

it.effect("a lease that Leases refuses to renew stops the work", () =>
  Effect.gen(function* () {
    const stopped = yield* Deferred.make()
    const Def = Swarm.define({
      name: "lost",
      reducers: { r: { execute: () => Effect.onInterrupt(Effect.never, () => Deferred.succeed(stopped, true)) } }
    })
    const losing = wrapped(Leases.Leases, Leases.layer, () => ({ renew: (run) => new LeaseLost(run) }))
    const error = yield* Effect.gen(function* () {
      const run = yield* (yield* Def).run({ ...key, tasks: one })
      yield* TestClock.adjust("4 seconds")
      return yield* Effect.flip(run.result)
    }).pipe(Effect.provide(Def.layer), Effect.provide(Layer.provideMerge(losing, MemoryStore.layer)))
    expect([error._tag, yield* stopped]).toEqual(["LeaseLost", true])
  })
)

const Studio = Swarm.define({
  name: "studio",
  pollInterval: 5,
  reducers: { r: { runOn: "gpu", execute: () => "frame" } }
})

it.live("a binding with runOn is driven only where a TaskRunner was provided", () =>
  Effect.gen(function* () {
    const merged = Layer.merge(Studio.layer, TaskRunner.layerLocal)
    const refusals = [
      yield* Effect.flip(Effect.provide(finish(Studio), merged)),
      yield* Effect.flip(
        Effect.provide(
          Effect.flatMap(Studio, (swarm) => swarm.recover()),
          merged
        )
      ),
      yield* Effect.flip(Layer.launch(Worker.layer(Studio)))
    ]
    for (const { message } of refusals) expect(message).toContain('The binding "r" is to run on "gpu"')
    // A process that only hands work out needs none, and its fork is left to one that has it.
    yield* Effect.provide(
      Effect.flatMap(Studio, (swarm) => Effect.zipRight(swarm.enqueue({ ...key, tasks: one }), swarm.fork(key))),
      Studio.layer
    )
    const results = yield* Effect.flatMap(Studio, (swarm) =>
      Effect.flatMap(
        swarm.recover(),
        Effect.forEach((run) => run.result)
      )
    ).pipe(Effect.provide(Layer.provide(Studio.layer, TaskRunner.layerLocal)))
    expect(results.map((snapshot) => entry(snapshot, "t").result.output)).toEqual(["frame", "frame"])
  }).pipe(Effect.provide(MemoryStore.layer))
)

it.live("a definition's service still hosts attempts when it is wrapped", () =>
  Effect.gen(function* () {
    const swarm = yield* Studio
    const host = yield* Effect.provideService(TaskRunner.host(Studio), Studio, {
      ...swarm,
      run: () => Effect.die("unused")
    })
    expect(host.code).toMatchObject({ definition: "studio", bindings: [{ name: "r", group: "gpu" }] })
  }).pipe(Effect.provide(Layer.provide(Studio.layer, MemoryStore.layer)))
)
