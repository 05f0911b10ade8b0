import { MemoryStore, SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ask, call, key, never, one, outputOf, pass, processOf, reducing, statuses, test } from "./support.ts"

const childKey = ({ children }, index = 0) => ({ ...key, runId: children[index].runId })

/** A child that makes one model call once it is sent `go`. */
const asking = (more = {}) =>
  reducing(
    async (_, { generate, receive }) => (await receive("go"), generate({ prompt: "Hi." })),
    {},
    { name: "kid", script: () => "Hello.", ...more }
  )

const parentOf = ({ definition }, given = {}, more = {}) =>
  reducing(
    (_, { runChild }) => Effect.map(runChild("kid", definition, { tasks: one, ...given }), ({ run }) => run.status),
    {},
    more
  )

test("under a budget a child needs its own, which is held and then settles to what it spent", function* () {
  const [kid, budget] = [yield* asking(), { modelCalls: 5 }]
  const lacking = yield* parentOf(kid, {}, { budget })
  expect((yield* lacking.after(lacking.start())).error.message).toMatch(
    /needs its own. Give it budget: { modelCalls: … }/
  )
  yield* lacking.delete(key)

  const swarm = yield* parentOf(kid, { budget: { modelCalls: 3 } }, { budget })
  const task = yield* swarm.after(swarm.start())
  expect(task.usage).toMatchObject({ modelCalls: 0, held: { modelCalls: 3 } })
  expect((yield* swarm.after(kid.send(childKey(task), "go", 1))).usage).toMatchObject({
    modelCalls: 1,
    held: { modelCalls: 0 }
  })
  expect((yield* swarm.get(key)).run.usageByModel.scripted.modelCalls).toBe(1)
})

test("a task or a child that lacks room only because of children parks, and one that never fits fails", function* () {
  const kid = yield* asking()
  const r = {
    execute: (_, { input, runChild }) =>
      Effect.asVoid(runChild("kid", kid.definition, { tasks: one, budget: { modelCalls: input } }))
  }
  const swarm = yield* processOf({
    reducers: { r },
    agents: { a: {} },
    script: () => "Done.",
    budget: { modelCalls: 3 }
  })
  const given = { t: 3, second: 1, huge: 4 }
  yield* swarm.start([
    ...Object.entries(given).map(([id, input]) => ({ id, reducer: "r", input })),
    { ...ask[0], id: "agent", delay: 10 }
  ])
  yield* pass(1000)
  expect(statuses(yield* swarm.get(key))).toEqual({
    t: "suspended",
    second: "waiting",
    huge: "failed",
    agent: "waiting"
  })
  expect((yield* swarm.task(key, "agent")).waitingFor).toMatch(/budget that its run's children hold/)
  yield* swarm.after(kid.send(childKey(yield* swarm.task()), "go", 1))
  yield* swarm.after(kid.send(childKey(yield* swarm.task(key, "second")), "go", 1))
  const { run } = yield* swarm.get(key)
  expect([run.counts.completed, run.usage.modelCalls]).toEqual([3, 3])
})

test("a child's raise needs a larger hold", function* () {
  const kid = yield* asking({ onBudget: "suspend" })
  const swarm = yield* parentOf(kid, { budget: { modelCalls: 0 } }, { budget: { modelCalls: 2 } })
  const child = childKey(yield* swarm.after(swarm.start()))
  yield* swarm.after(kid.send(child, "go", 1))
  expect((yield* Effect.flip(kid.raiseBudget(child, { modelCalls: 3 }))).message).toMatch(
    /no room to hold more for its child/
  )
  expect((yield* swarm.after(kid.raiseBudget(child, { modelCalls: 2 }))).result.output).toBe("completed")
})

test("a child inherits its parent's policy and shared budgets", function* () {
  const kid = yield* processOf({
    name: "kid",
    agents: { a: { tools: { pay: { description: "", execute: () => 1 } } } },
    script: [call("pay")]
  })
  const admission = [{ key: "acme", limit: { modelCalls: 9 } }]
  const swarm = yield* parentOf(
    kid,
    { tasks: ask },
    { admission, runtimeTools: ["pay"], policy: { needsApproval: ["pay"] } }
  )
  const child = childKey(yield* swarm.after(swarm.start()))
  expect([
    (yield* kid.task(child)).pendingApprovals.length,
    (yield* swarm.readBudget({ key: "acme" })).modelCalls
  ]).toEqual([1, 1])
})

test("a child is cancelled when its task ends without it, and the parent's end waits for that", function* () {
  const kid = yield* reducing(never, {}, { name: "kid" })
  const swarm = yield* reducing((_, { runChild, sleep }) =>
    Effect.race(runChild("kid", kid.definition, { tasks: one }), sleep("patience", 500))
  )
  yield* swarm.start()
  const task = yield* swarm.after(pass(500))
  expect([task, (yield* swarm.get(key)).run.status]).toMatchObject([
    { children: [{ status: "cancelled" }] },
    "completed"
  ])
})

test("an outcome over the limit fails runChild, and select brings back less", function* () {
  const kid = yield* reducing((_, { input }) => "x".repeat(input), {}, { name: "kid" })
  const tasks = [9_000_000, 9_000_000, 1].map((input, id) => ({ id: `${id}`, reducer: "r", input }))
  const swarm = yield* reducing((_, { runChild }) =>
    Effect.all([
      Effect.map(Effect.flip(runChild("whole", kid.definition, { tasks })), ({ message }) => message),
      Effect.map(runChild("part", kid.definition, { tasks: tasks.slice(1), select: [tasks[2]] }), (child) =>
        child.tasks.map(({ result }) => result.output)
      )
    ])
  )
  expect(outputOf(yield* (yield* swarm.start()).result, "t")).toEqual([
    expect.stringMatching(/Name fewer tasks in select/),
    ["x"]
  ])
})

test("a child that a stalled driver makes again, after its parent has finished with it, cancels itself", function* () {
  let [ran, creation] = [0, undefined]
  const kid = yield* reducing(() => ++ran, {}, { name: "kid" })
  const keep = (store) => ({ create: (given) => store.create((creation = given)) })
  const swarm = yield* processOf(
    {
      reducers: {
        r: { execute: async (_, { runChild }) => void (await runChild("kid", kid.definition, { tasks: one })) }
      }
    },
    keep
  )
  const child = childKey(yield* swarm.after(swarm.start()))
  yield* kid.delete(child)
  yield* (yield* SwarmStore.SwarmStore).create(creation)
  const [again] = yield* kid.recover()
  expect([(yield* again.result).run.status, ran]).toEqual(["cancelled", 1])
})

test("children nest as deep as spawns", function* () {
  const swarm = yield* reducing(
    async (_, { runChild }) => {
      const [{ error, result }] = (await runChild("next", swarm.definition, { tasks: one })).tasks
      return [error?.message ?? result.output].flat().concat("up")
    },
    {},
    { dynamic: { maxSpawnDepth: 2 } }
  )
  expect(outputOf(yield* (yield* swarm.start()).result, "t")).toEqual([
    expect.stringMatching(/would be 3 deep, and maxSpawnDepth is 2/),
    "up",
    "up"
  ])
})

test("a fork holds a task whose child had not ended, and starts a new child only when asked", function* () {
  const kid = yield* asking()
  const swarm = yield* parentOf(kid)
  const original = yield* swarm.after(swarm.start())
  const fork = yield* swarm.fork(key)
  expect((yield* fork.result).tasks[0]).toMatchObject({
    status: "needs_reconciliation",
    error: { _tag: "EffectWouldRepeat" }
  })
  yield* swarm.after(swarm.answer(fork, { retryTaskIds: ["t"] }))
  const { children } = yield* swarm.task(fork)
  expect([children.length, children[0].runId === original.children[0].runId]).toEqual([1, false])
})

test("a fork's task that has an uncertain step too starts no child until the task itself is named", function* () {
  const { definition } = yield* asking()
  const swarm = yield* reducing((_, { runChild, step }) =>
    Promise.all([runChild("kid", definition, { tasks: one }), step("charge", never)])
  )
  yield* Effect.all([swarm.start(), swarm.cancel(key), pass()])
  const fork = yield* swarm.rerun(key)
  const [{ toolCallId }] = (yield* fork.result).tasks[0].uncertainCalls
  yield* swarm.after(swarm.answer(fork, { toolResults: { t: [{ toolCallId, output: 1 }] } }))
  expect((yield* swarm.task(fork)).error.message).toMatch(/has started the child run/)
})

test("a rerun keeps a failure whose compensation was a child that never ended", function* () {
  const [{ definition }, charges] = [yield* asking(), []]
  const swarm = yield* reducing((_, { runChild, step }) =>
    step("charge", () => Effect.fail(charges.push(1))).catch(() => runChild("refund", definition, { tasks: one }))
  )
  yield* Effect.all([swarm.start(), swarm.cancel(key), pass()])
  const fork = yield* swarm.rerun(key)
  yield* Effect.all([fork.result, swarm.answer(fork, { retryTaskIds: ["t"] }), pass()])
  expect([(yield* swarm.task(fork)).children.length, charges]).toEqual([1, [1]])
})

test("with no worker, a suspended child's timeout still comes", function* () {
  const kid = yield* reducing((_, { receive }) => receive("go", { timeout: "40 days" }), {}, { name: "kid" })
  const swarm = yield* parentOf(kid)
  expect((yield* swarm.after(Effect.all([swarm.start(), pass(1000), pass(1000)]))).status).toBe("suspended")
  yield* Effect.repeatN(pass("1 day"), 40)
  expect((yield* swarm.task()).result.output).toBe("partial")
})

test("a select that names no task of the child is refused", function* () {
  const swarm = yield* parentOf(yield* asking(), { select: ["typo"] })
  expect((yield* swarm.after(swarm.start())).error.message).toBe('The child "kid" has no task "typo" to select.')
})

it("a child's own swarm may have been given a store of its own in memory", async () => {
  const kid = createSwarm({ name: "kid", reducers: { r: { execute: () => 7 } }, store: MemoryStore.layer })
  const execute = async (_, { runChild }) => outputOf(await runChild("kid", kid, { tasks: one }), "t")
  const swarm = createSwarm({ name: "test", reducers: { r: { execute } }, store: MemoryStore.layer })
  expect(outputOf(await (await swarm.run({ ...key, tasks: one })).result, "t")).toBe(7)
  await Promise.all([swarm.close(), kid.close()])
})
