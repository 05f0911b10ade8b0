import { Agent, Tool } from "@effect-swarm/core"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { ask, call, key, never, pass, processOf, reducing, resultsIn, test } from "./support.ts"

/** Calls each of these tools at once, and answers with their results. */
const calling =
  (...names) =>
  (request) =>
    request.messages.length === 1
      ? { toolCalls: names.map((name) => ({ name, arguments: {} })) }
      : resultsIn(request)
          .map(({ text }) => text)
          .join()

const approve = (swarm, { pendingApprovals: [{ approvalId }] }) =>
  swarm.after(swarm.answer(key, { approvals: { t: [{ approvalId, approved: true }] } }))

test("a tool that waits is parked beside the other calls, and going on repeats no cost, approval or count", function* () {
  const ran = []
  const order = {
    description: "",
    needsApproval: () => ran.push("rule") > 0,
    cost: { usd: 1 },
    maxCalls: 1,
    execute: async (_, { receive, step }) => (await step("order", () => ran.push("order")), receive("delivered"))
  }
  const quick = { description: "", execute: () => (ran.push("quick"), "quick") }
  const swarm = yield* processOf({ agents: { a: { tools: { order, quick } } }, script: calling("order", "quick") })
  yield* approve(swarm, yield* swarm.after(swarm.start(ask)))
  expect(yield* swarm.after(pass(1000))).toMatchObject({ status: "suspended", waits: [{ topic: "delivered" }] })
  const { result, usage } = yield* swarm.after(swarm.send(key, "delivered", "parcel"))
  expect([result.output, usage.usd, ran.toSorted()]).toEqual(["parcel,quick", 1, ["order", "quick", "rule"]])
})

test("a crash between a tool's steps needs no person, and one inside a step holds only that step", function* () {
  const ran = []
  const agentsWith = (between, inside) => {
    const execute = async (_, { step }) => {
      await step("first", () => ran.push("first"))
      await between()
      return step("second", inside)
    }
    return processOf({ agents: { a: { tools: { pay: { description: "", execute } } } }, script: calling("pay") })
  }
  const first = yield* agentsWith(never)
  yield* first.start(ask)
  yield* first.crash
  const second = yield* agentsWith(() => {}, never)
  yield* second.after(second.resume(key))
  yield* second.crash
  const swarm = yield* agentsWith(
    () => {},
    () => "paid"
  )
  const [{ tool, toolCallId }, ...others] = (yield* swarm.after(swarm.resume(key))).uncertainCalls
  expect([tool, others]).toEqual(["second", []])
  const { result } = yield* swarm.after(swarm.resume({ ...key, retryToolCallIds: { t: [toolCallId] } }))
  expect([result.output, ran]).toEqual(["paid", ["first"]])
})

const repeating = (execute) =>
  processOf({
    agents: { a: { tools: { pay: { description: "", execute } } } },
    script: [call("pay"), call("pay"), "Done."]
  })

const refusing = (times) => () => (times-- > 0 ? Effect.fail("No.") : null)

test("a call that the model repeats after a failure runs only the step that failed, under its key", function* () {
  const [charges, keys, mail] = [[], [], refusing(1)]
  const swarm = yield* repeating(async (_, { sleep, step }) => {
    await step("charge", () => charges.push(1))
    await step("mail", ({ idempotencyKey }) => (keys.push(idempotencyKey), mail()))
    await sleep("later", "1 minute")
  })
  yield* Effect.all([swarm.start(ask), pass(1000)])
  expect((yield* swarm.after(pass("1 minute"))).result.output).toBe("Done.")
  expect([charges, keys]).toEqual([[1], [keys[0], keys[0]]])
})

test("a repeated call keeps a failure that was compensated", function* () {
  const [done, ship] = [[], refusing(1)]
  const swarm = yield* repeating(async (_, { step }) => {
    await step("ship", () => (done.push("ship"), ship())).catch(async (error) => {
      await step("refund", () => done.push("refund"))
      throw error
    })
  })
  yield* (yield* swarm.start(ask)).result
  expect(done).toEqual(["ship", "refund"])
})

test("a repeated call waits anew for a value that didn't come in time", function* () {
  const got = []
  const swarm = yield* repeating(async (_, { receive }) => got.push(await receive("answer", { timeout: 500 })))
  yield* Effect.all([swarm.start(ask), pass(500), swarm.send(key, "answer", 7), pass()])
  expect(got).toEqual([7])
})

test("a client's call keeps its timeout in a rerun", function* () {
  const tools = { locate: { description: "", timeout: "1 minute" } }
  const swarm = yield* processOf({ agents: { a: { tools } }, script: calling("locate") })
  yield* Effect.all([swarm.start(ask), swarm.cancel(key), pass("1 minute")])
  expect((yield* (yield* swarm.rerun(key)).finished).tasks[0].result.output).toMatch(/no result in time/)
})

test("a nested agent's client is not asked once the policy forbids its tool", function* () {
  const tools = { locate: { description: "" } }
  const execute = async (_, { receive, runAgent }) => (await receive("go"), runAgent({ tools }, { prompt: "Go." }))
  const swarm = yield* reducing(execute, {}, { script: calling("locate") })
  yield* Effect.all([swarm.start(), swarm.answer(key, { policy: { tools: [] } })])
  expect((yield* swarm.after(swarm.send(key, "go", 1))).error._tag).toBe("PolicyViolation")
})

for (const [name, tool, limits, check] of [
  ["its timeout", { timeout: "1 minute" }, {}, ({ result }) => expect(result.output).toMatch(/no result in time/)],
  ["the deadline", {}, { policy: { deadline: "1 minute" } }, ({ error }) => expect(error._tag).toBe("PolicyViolation")]
]) {
  test(`a client's call ends at ${name}`, function* () {
    const swarm = yield* processOf({
      agents: { a: { tools: { locate: { description: "", ...tool } } } },
      script: calling("locate")
    })
    expect((yield* swarm.after(swarm.start(ask, limits))).pendingClientCalls).toMatchObject([{ expiresAt: 60_000 }])
    yield* pass("1 minute")
    check(yield* swarm.after(swarm.recover()))
  })
}

const refunds = []
const clerk = Agent.make({
  tools: { refund: Tool.make({ description: "", needsApproval: true, execute: () => (refunds.push(1), "refunded") }) }
})

for (const [name, options, before] of [
  ["has a step", {}, (step) => step("first", () => 1)],
  ["is safe", { replay: "safe" }, () => {}]
]) {
  test(`a nested agent waits for an approval in a handler that ${name}`, function* () {
    refunds.length = 0
    const execute = async (_, { runAgent, step }) => (await before(step), runAgent(clerk, { prompt: "Go." }))
    const swarm = yield* reducing(execute, options, { script: calling("refund") })
    const asked = yield* swarm.after(swarm.start())
    expect([asked.status, (yield* swarm.pendingApprovals()).items.length]).toEqual(["suspended", 1])
    const { result, usage } = yield* approve(swarm, asked)
    expect([result.output, usage.modelCalls, refunds]).toEqual(["refunded", 2, [1]])
  })
}

test("a nested agent waits for a client's result", function* () {
  const execute = (_, { runAgent }) => runAgent({ tools: { locate: { description: "" } } }, { prompt: "Go." })
  const swarm = yield* reducing(execute, { replay: "safe" }, { script: calling("locate") })
  const [{ toolCallId }] = (yield* swarm.after(swarm.start())).pendingClientCalls
  const answered = swarm.resume({ ...key, toolResults: { t: [{ toolCallId, output: "Oslo" }] } })
  expect((yield* swarm.after(answered)).result.output).toBe("Oslo")
})

test("a nested agent can't wait for an approval in a handler that may not run again", function* () {
  const swarm = yield* reducing(
    (_, { runAgent }) => runAgent(clerk, { prompt: "Go." }),
    {},
    { script: calling("refund") }
  )
  expect((yield* swarm.after(swarm.start())).result.output).toMatch(/this nested agent cannot/)
})

test("a nested agent's tool waits in memory where the handler around it may not be parked", function* () {
  let passes = 0
  const tools = { nap: { description: "", execute: (_, { sleep }) => Effect.as(sleep("nap", "1 minute"), "rested") } }
  const swarm = yield* reducing(
    (_, { runAgent }) => (passes++, runAgent({ tools }, { prompt: "Go." })),
    {},
    { script: calling("nap") }
  )
  yield* swarm.start()
  expect((yield* swarm.after(pass(59_000))).status).toBe("running")
  expect([(yield* swarm.after(pass(1000))).result.output, passes]).toEqual(["rested", 1])
})
