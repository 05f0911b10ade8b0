import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Clock, Deferred, Effect, Layer, Schema, Stream } from "effect"
import { Agent, BudgetStore, Journal, Leases, MemoryStore, Swarm, Tool } from "../src/index.ts"

it.live("a repeated approval does not run an uncertain call again", () => {
  let payments = 0
  const refund = Tool.make({
    description: "Refunds.",
    needsApproval: true,
    timeout: 5,
    execute: () =>
      Effect.zipRight(
        Effect.sync(() => payments++),
        Effect.never
      )
  })
  const Desk = Swarm.define({ name: "desk", agents: { clerk: Agent.make({ tools: { refund } }) } })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const key = { scope: "shop", runId: "order" }
    const run = yield* swarm.run({ ...key, tasks: [{ id: "ticket", agent: "clerk", prompt: "Refund it." }] })
    const [{ approvalId }] = (yield* run.result).tasks[0].pendingApprovals
    const approve = Effect.flatMap(
      swarm.resume({ ...key, approvals: { ticket: [{ approvalId, approved: true }] } }),
      (handle) => handle.result
    )
    yield* approve
    const { tasks } = yield* approve
    expect(payments).toBe(1)
    expect(tasks[0]).toMatchObject({ status: "needs_reconciliation", attempt: 1 })
  }).pipe(
    Effect.provide(Desk.layer),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer([{ toolCalls: [{ name: "refund" }] }])])
  )
})

const lateCalls = {
  "tool.started": { name: "pay" },
  "tool.delegated": { name: "ask" },
  "channel.posted": { name: "blackboard_post", arguments: { text: "Late." } },
  "model.called": { name: "missing" }
}

for (const [type, call] of Object.entries(lateCalls)) {
  it.live(`an agent that wakes past its deadline, before its timer does, gets no ${type}`, () => {
    let slept = 0
    const now = () => Date.now() + slept
    const clock = Object.assign(Clock.make(), { unsafeCurrentTimeMillis: now, currentTimeMillis: Effect.sync(now) })
    const model = ScriptedModel.layer(() => {
      slept += 7_200_000
      return { toolCalls: [call] }
    })
    const tools = {
      pay: Tool.make({ description: "Pays.", execute: () => "Paid." }),
      ask: Tool.make({ description: "Asks the client.", result: Schema.String })
    }
    const clerk = Agent.make({ tools, maxSteps: 3, blackboard: { post: true } })
    const Desk = Swarm.define({ name: "desk", agents: { clerk }, policy: { deadline: "1 hour" } })
    return Effect.gen(function* () {
      const swarm = yield* Desk
      const run = yield* swarm.run({ scope: "shop", tasks: [{ id: "ticket", agent: "clerk", prompt: "Pay." }] })
      const { tasks } = yield* run.result
      const types = [...(yield* Stream.runCollect(swarm.events(run, { follow: false })))].map((event) => event.type)
      expect(types.slice(types.indexOf("model.replied"))).not.toContain(type)
      expect(tasks[0].error).toMatchObject({ _tag: "PolicyViolation", message: expect.stringContaining("deadline") })
    }).pipe(Effect.provide(Desk.layer), Effect.provide([MemoryStore.layer, model]), Effect.withClock(clock))
  })
}

it.live("a fork that restarts an agent with an uncertain call names a remedy that works", () => {
  const pay = Tool.make({ description: "Pays.", timeout: 5, execute: () => Effect.never })
  const Desk = Swarm.define({ name: "desk", agents: { clerk: Agent.make({ tools: { pay } }) } })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const run = yield* swarm.run({ scope: "shop", tasks: [{ id: "ticket", agent: "clerk", prompt: "Pay." }] })
    yield* run.result
    const fork = yield* swarm.fork(run, { runId: "fork", edits: { ticket: { prompt: "Pay less." } } })
    const [{ error, status }] = (yield* fork.result).tasks
    expect(status).toBe("needs_reconciliation")
    expect(error).toMatchObject({ _tag: "EffectWouldRepeat", message: expect.stringMatching(/"pay".*retryTaskIds/) })
    const resumed = yield* swarm.resume({ scope: "shop", runId: "fork", retryTaskIds: ["ticket"] })
    expect((yield* resumed.result).run.status).toBe("completed")
  }).pipe(
    Effect.provide(Desk.layer),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer([{ toolCalls: [{ name: "pay" }] }, "Done."])])
  )
})

it.live("a fork's held task is blocked if what it depends on has failed by the time that it may go on", () => {
  const pay = Tool.make({ description: "Pays.", execute: () => "Paid." })
  const Desk = Swarm.define({
    name: "desk",
    agents: { clerk: { tools: { pay } } },
    reducers: { check: { execute: (_, { input }) => input || Effect.fail("No.") } }
  })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const tasks = [
      { id: "check", reducer: "check", input: true },
      { id: "ticket", agent: "clerk", prompt: "Pay.", dependsOn: ["check"] }
    ]
    const run = yield* swarm.run({ scope: "shop", tasks })
    yield* run.result
    const fork = yield* swarm.fork(run, { edits: { check: { input: false } } })
    yield* fork.result
    const ended = yield* (yield* swarm.resume({ ...fork, retryTaskIds: ["ticket"] })).result
    expect(ended.tasks.map(({ status }) => status)).toEqual(["failed", "blocked"])
  }).pipe(
    Effect.provide(Desk.layer),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer([{ toolCalls: [{ name: "pay" }] }, "Done."])])
  )
})

it.live.each([
  ["its commit", 7_200_000, 0],
  ["the renewal that follows its commit", 600_000, 7_200_000]
])("a model call is not sent, and costs nothing, if %s returns past the deadline", ([, inCommit, inRenewal]) => {
  let [slept, calls] = [0, 0]
  const now = () => Date.now() + slept
  const clock = Object.assign(Clock.make(), { unsafeCurrentTimeMillis: now, currentTimeMillis: Effect.sync(now) })
  const stall = ({ events }) => events.some(({ data }) => data.includes('"model.called"')) && (slept = inCommit)
  const wrapping = (tag, change) =>
    Layer.effect(
      tag,
      Effect.map(tag, (service) => ({ ...service, ...change(service) }))
    )
  const stalling = Layer.merge(
    wrapping(Journal.Journal, ({ append }) => ({ append: (given) => Effect.tap(append(given), () => stall(given)) })),
    wrapping(Leases.Leases, ({ renew }) => ({
      renew: (...given) => Effect.tap(renew(...given), () => slept === inCommit && (slept += inRenewal))
    }))
  ).pipe(Layer.provide([Journal.layer, Leases.layer]))
  const Desk = Swarm.define({ name: "desk", agents: { clerk: {} }, policy: { deadline: "1 hour" } })
  return Effect.gen(function* () {
    const run = yield* (yield* Desk).run({ scope: "shop", tasks: [{ id: "ticket", agent: "clerk", prompt: "Pay." }] })
    const snapshot = yield* run.result
    expect([snapshot.tasks[0].error._tag, calls, snapshot.run.usage.modelCalls]).toEqual(["PolicyViolation", 0, 0])
  }).pipe(
    Effect.provide(Layer.provide(Desk.layer, stalling)),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer(() => ({ text: `${++calls}` }))]),
    Effect.withClock(clock)
  )
})

it.live("a task that continues a blocked one waits for the conversation that this one would have continued", () => {
  const slowly = () => Effect.as(Effect.sleep(150), "Found.")
  const clerk = Agent.make({ tools: { look: Tool.make({ description: "Looks.", execute: slowly }) } })
  const fail = { execute: () => Effect.fail("No.") }
  const Desk = Swarm.define({ name: "desk", agents: { clerk }, reducers: { fail }, pollInterval: 10 })
  const model = ScriptedModel.layer(({ messages }) =>
    messages.length === 1 ? { toolCalls: [{ name: "look", arguments: {} }] } : { text: `${messages.length}` }
  )
  const turn = (id, continues, dependsOn = []) => ({ id, agent: "clerk", prompt: "Go on.", continues, dependsOn })
  const tasks = [
    { id: "gate", reducer: "fail" },
    turn("first", undefined),
    turn("blocked", { taskId: "first" }, ["gate"]),
    turn("last", { taskId: "blocked" })
  ]
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const a = yield* swarm.run({ scope: "shop", runId: "a", tasks })
    const b = yield* swarm.run({ scope: "shop", tasks: [turn("last", { runId: "a", taskId: "blocked" })] })
    for (const run of [a, b]) expect(Swarm.outputOf(yield* run.result, "clerk", "last")).toBe("5")
  }).pipe(Effect.provide(Desk.layer), Effect.provide([MemoryStore.layer, model]))
})

/** Ends a handler's pass once it waits. */
const park = (run) =>
  Effect.zipRight(Stream.runHead(Stream.filter(run.events(), ({ type }) => type === "wait.started")), run.drain())

const goOn = (swarm, run) =>
  swarm.send(run, "go", true).pipe(
    Effect.zipRight(swarm.resume({ ...run, ifHeld: "standBy" })),
    Effect.flatMap(({ finished }) => finished)
  )

it.live("a child that was refused stays refused on a later pass, so its fallback is not joined by the child", () => {
  const done = []
  const Helper = Swarm.define({ name: "helper", reducers: { work: { execute: () => void done.push("child") } } })
  const order = {
    execute: (_, { receive, runChild, step }) =>
      runChild("help", Helper, { tasks: [{ id: "a", reducer: "work" }], budget: { modelCalls: 5 } }).pipe(
        Effect.catchTag("BudgetExceeded", () => step("by hand", () => void done.push("fallback"))),
        Effect.zipRight(receive("go"))
      )
  }
  const Desk = Swarm.define({ name: "desk", reducers: { order } })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const run = yield* swarm.run({ scope: "shop", budget: { modelCalls: 1 }, tasks: [{ id: "a", reducer: "order" }] })
    yield* park(run)
    yield* swarm.raiseBudget(run, { modelCalls: 9 })
    const { tasks } = yield* goOn(swarm, run)
    expect([tasks[0].status, done]).toEqual(["completed", ["fallback"]])
  }).pipe(Effect.provide([Desk.layer, Helper.layer]), Effect.provide(MemoryStore.layer))
})

it.live("a retry keeps a failure whose compensation was cut off and run again, on every later pass", () => {
  let charges = 0
  const order = {
    retry: { attempts: 2, delay: 0 },
    execute: (_, { attempt, receive, step }) =>
      Effect.gen(function* () {
        yield* Effect.ignore(step("charge", () => Effect.fail(++charges)))
        const begun = yield* Deferred.make()
        const hang = Effect.zipRight(Deferred.fail(begun, "Cut off."), Effect.never)
        const refund = step("refund", () => (attempt === 1 ? hang : null), { idempotent: true })
        yield* Effect.raceFirst(refund, Deferred.await(begun))
        yield* receive("go")
      })
  }
  const Desk = Swarm.define({ name: "desk", reducers: { order } })
  return Effect.gen(function* () {
    const swarm = yield* Desk
    const run = yield* swarm.run({ scope: "shop", tasks: [{ id: "a", reducer: "order" }] })
    yield* park(run)
    const { tasks } = yield* goOn(swarm, run)
    expect([tasks[0].status, charges]).toEqual(["completed", 1])
  }).pipe(Effect.provide(Desk.layer), Effect.provide(MemoryStore.layer))
})

it.live(
  "a call that lacks room in a shared budget doesn't wait for a release that its attempt's timeout cut off",
  () => {
    const Desk = Swarm.define({
      name: "desk",
      admission: [{ key: "all", limit: { modelCalls: 1 } }],
      agents: { poor: { budget: { modelCalls: 0 } }, clerk: {} }
    })
    const tasks = [
      { id: "a", agent: "poor", prompt: "Go.", timeout: 50 },
      { id: "b", agent: "clerk", prompt: "Go.", after: ["a"] }
    ]
    return Effect.flatMap(Desk, (swarm) =>
      Effect.flatMap(swarm.run({ scope: "shop", tasks }), ({ result }) => result)
    ).pipe(
      Effect.map((done) =>
        expect(done.tasks.map(({ error }) => error?._tag)).toEqual(["TaskTimeout", "BudgetExceeded"])
      ),
      Effect.provide(Desk.layer),
      Effect.updateService(BudgetStore.BudgetStore, (store) => ({ ...store, correct: () => Effect.never })),
      Effect.provide([MemoryStore.layer, ScriptedModel.layer(["Done."])])
    )
  }
)
