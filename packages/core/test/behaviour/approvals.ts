import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import { ask, call, entry, gate, journal, key, outputOf, rejection, resultsIn, statuses, waitFor } from "../support.ts"

/** An agent that asks for three refunds in one step, of which the two large ones need approval. */
const desk = async (open, more = {}) => {
  const world = await open()
  const paid = []
  const refund = {
    description: "",
    parameters: Schema.Struct({ cents: Schema.Number }),
    needsApproval: async ({ cents }) => cents > 10,
    execute: ({ cents }) => paid.push(cents) && "paid"
  }
  const toolCalls = [100, 1, 200].map((cents) => ({ name: "refund", arguments: { cents } }))
  const options = {
    agents: { a: { tools: { refund } } },
    script: ({ messages }) => (messages.length === 1 ? { toolCalls } : "done"),
    ...more
  }
  return { world, paid, options, swarm: world.swarm(options) }
}

const idsOf = (snapshot, taskId = "t") => entry(snapshot, taskId).pendingApprovals.map(({ approvalId }) => approvalId)
const verdict = (approvalId, approved, more) => ({ approvals: { t: [{ approvalId, approved, ...more }] } })

export const approvals = (open) => {
  it("suspends for gated calls, frees the slot, and lets the step's other calls and other tasks go on", async () => {
    const { paid, swarm } = await desk(open, { concurrency: 1, reducers: { r: { execute: () => 1 } } })
    const snapshot = await swarm.finish([...ask, { id: "other", reducer: "r" }])
    expect([snapshot.run.status, statuses(snapshot), paid]).toEqual([
      "suspended",
      { t: "suspended", other: "completed" },
      [1]
    ])
    expect(entry(snapshot, "t").pendingApprovals).toEqual(
      [100, 200].map((cents) => ({ approvalId: expect.any(String), tool: "refund", arguments: { cents } }))
    )
  })

  it("gives each verdict to its own call, in any order, and journals who gave it", async () => {
    const { options, paid, swarm, world } = await desk(open)
    const [first, second] = idsOf(await swarm.finish(ask))
    const elsewhere = world.swarm(options)
    expect(idsOf(await elsewhere.carryOn({ ...verdict(second, true), by: "desk-2" }))).toEqual([first])
    const snapshot = await elsewhere.carryOn(verdict(first, false, { reason: "Too much." }))
    expect([entry(snapshot, "t").attempt, outputOf(snapshot, "t"), paid]).toEqual([1, "done", [1, 200]])
    expect(resultsIn(elsewhere.requests[0]).map(({ text }) => text)).toEqual([
      expect.stringMatching(/denied.*Too much/),
      "paid",
      "paid"
    ])
    expect((await journal(swarm)).find(({ type }) => type === "approval.answered")).toMatchObject({
      toolCallId: second,
      by: "desk-2"
    })
  })

  it("refuses an unknown id, another task's id, a changed verdict and bad arguments, and changes nothing", async () => {
    const { paid, swarm, world } = await desk(open)
    const snapshot = await swarm.finish([...ask, { ...ask[0], id: "u" }])
    const [first, second] = idsOf(snapshot)
    await swarm.carryOn(verdict(first, false))
    const { sequence } = await world.head()
    const mixed = {
      approvals: {
        t: [
          { approvalId: second, approved: true },
          { approvalId: "nope", approved: true }
        ]
      }
    }
    for (const answers of [
      mixed,
      verdict(idsOf(snapshot, "u")[0], true),
      verdict(first, true),
      verdict(second, true, { arguments: { cents: "5" } })
    ]) {
      expect((await rejection(swarm.resume({ ...key, ...answers })))._tag).toBe("RequestRefused")
    }
    expect((await rejection(swarm.resume({ ...key, ...verdict(second, "false") })))._tag).toBe("InvalidInput")
    expect([(await world.head()).sequence, paid]).toEqual([sequence, [1, 1]])
    expect(idsOf(await swarm.carryOn(verdict(first, false)))).toEqual([second])
  })

  it("runs a call with the approver's arguments, and tells the model", async () => {
    const { paid, swarm } = await desk(open)
    const ids = idsOf(await swarm.finish(ask))
    await swarm.carryOn({
      approvals: { t: ids.map((approvalId) => ({ approvalId, approved: true, arguments: { cents: 50 } })) }
    })
    expect(paid).toEqual([1, 50, 50])
    expect(resultsIn(swarm.requests[1])[0].text).toContain('{"cents":50}')
  })

  it("takes verdicts from another process while the run is live", async () => {
    const release = gate()
    const { options, paid, swarm, world } = await desk(open, { reducers: { slow: { execute: () => release } } })
    await swarm.run({ ...key, tasks: [...ask, { id: "slow", reducer: "slow" }] })
    await waitFor(swarm, "task.suspended")
    const elsewhere = world.swarm(options)
    const { items } = await elsewhere.pendingApprovals({ scope: key.scope })
    const run = await elsewhere.resume({
      ...key,
      approvals: { t: items.map(({ approvalId }) => ({ approvalId, approved: true })) }
    })
    await waitFor(swarm, "task.completed")
    release.open()
    expect([(await run.result).run.status, paid, elsewhere.requests]).toEqual(["completed", [1, 100, 200], []])
  })

  it("applies a verdict without the bindings, starts nothing, and leaves the run due", async () => {
    const { paid, swarm, world } = await desk(open)
    const [first] = idsOf(await swarm.finish(ask))
    expect(await world.swarm({ name: "other" }).answer(key, verdict(first, true))).toEqual({ status: "accepted" })
    expect(paid).toEqual([1])
    const [run] = await swarm.recover()
    await run.result
    expect(paid).toEqual([1, 100])
  })

  it("pages through a scope's approvals across runs", async () => {
    const { swarm } = await desk(open)
    for (const run of [{ runId: "a" }, { runId: "b" }, { runId: "gone" }, { scope: "other" }])
      await swarm.finish(ask, run)
    await swarm.cancel({ ...key, runId: "gone" })
    const first = await swarm.pendingApprovals({ scope: key.scope, limit: 1 })
    const second = await swarm.pendingApprovals({ scope: key.scope, limit: 1, cursor: first.cursor })
    expect([...first.items, ...second.items].map(({ runId, taskId }) => runId + taskId).toSorted()).toEqual([
      "at",
      "at",
      "bt",
      "bt"
    ])
    expect(second.cursor).toBeUndefined()
  })

  it("lets a policy gate a tool, and runs nothing when a rule throws or a nested agent would have to wait", async () => {
    let runs = 0
    const tool = { description: "", execute: () => ++runs }
    const nested = {
      description: "",
      execute: (_, { runAgent }) => runAgent({ tools: { gated: tool } }, { prompt: "nested" })
    }
    const tools = { gated: tool, nested, broken: { ...tool, needsApproval: () => JSON.parse("") } }
    const script = [{ toolCalls: Object.keys(tools).map((name) => ({ name })) }, call("gated"), "gave up"]
    const snapshot = await (
      await open()
    )
      .swarm({ policy: { needsApproval: ["gated"] }, agents: { a: { tools } }, script })
      .finish(ask)
    expect([entry(snapshot, "t").pendingApprovals.map((each) => each.tool), runs]).toEqual([["gated"], 0])
  })

  it("waits for a client's result, and checks it against the tool's Schema", async () => {
    const locate = { description: "", result: Schema.Struct({ city: Schema.String }) }
    const swarm = (await open()).swarm({
      agents: { a: { tools: { locate } } },
      script: [{ toolCalls: [{ name: "locate" }, { name: "locate" }] }, "ok"]
    })
    const [first, second] = entry(await swarm.finish(ask), "t").pendingClientCalls.map(({ toolCallId }) => toolCallId)
    const give = (...results) => swarm.carryOn({ clientToolResults: { t: results } })
    expect((await rejection(give({ toolCallId: first, output: { city: 1 } }))).message).toContain(
      "city: Expected string"
    )
    await give(
      { toolCallId: second, output: "No signal.", isError: true },
      { toolCallId: first, output: { city: "Oslo" } }
    )
    expect(resultsIn(swarm.requests[1])).toEqual([
      { isError: false, text: '{"city":"Oslo"}' },
      { isError: true, text: "No signal." }
    ])
  })
}
