import { expect, it } from "@effect/vitest"
import { ask, call, entry, gate, journal, key, never, outputOf, rejection, statuses, waitFor } from "../support.ts"

/** A chain a → b → c beside a lone task. Each adds its input to what it depends on. */
const sums = async (open, failing = new Set()) => {
  const ran = []
  const execute = (results, { taskId, input }) => {
    ran.push(taskId)
    if (failing.has(taskId)) throw new Error("Not today.")
    return Object.values(results).reduce((sum, { output }) => sum + output, input)
  }
  const swarm = (await open()).swarm({ reducers: { add: { execute } } })
  const add = (id, input, ...dependsOn) => ({ id, reducer: "add", input, dependsOn })
  const original = await swarm.finish([add("a", 1), add("b", 10, "a"), add("c", 100, "b"), add("lone", 5)])
  ran.length = 0
  return { swarm, ran, original, fork: async (options) => (await swarm.fork(key, options)).result }
}

const payer = (execute, more) => ({ a: { tools: { pay: { description: "", execute, ...more } } } })

export const forks = (open) => {
  it("redoes an edited task and what depends on it, and leaves the original untouched", async () => {
    const { fork, original, ran, swarm } = await sums(open)
    const before = await journal(swarm)
    const edited = await fork({ runId: "edited", edits: { b: { input: 20 } } })
    expect([edited.run.runId, outputOf(edited, "c"), ran]).toEqual(["edited", 121, ["b", "c"]])
    expect(outputOf(await fork({ edits: { b: { output: 7 } } }), "c")).toBe(107)
    expect(ran).toEqual(["b", "c", "c"])
    expect([await journal(swarm), await swarm.get(key)]).toEqual([before, original])
  })

  it("gives the same result from any point, running only what had not finished", async () => {
    const { fork, ran, swarm } = await sums(open)
    const events = await journal(swarm)
    for (const { sequence } of events) {
      ran.length = 0
      let snapshot = await fork({ atSequence: sequence })
      const retryTaskIds = snapshot.tasks
        .filter(({ status }) => status === "needs_reconciliation")
        .map(({ task }) => task.id)
      if (retryTaskIds.length > 0) snapshot = await swarm.carryOn({ runId: snapshot.run.runId, retryTaskIds })
      const finished = events.slice(0, sequence).filter(({ type }) => type === "task.completed")
      expect([snapshot.run.status, outputOf(snapshot, "c")]).toEqual(["completed", 111])
      expect(finished.filter(({ taskId }) => ran.includes(taskId))).toEqual([])
    }
  })

  it("outlives the run that it came from", async () => {
    const { fork, swarm } = await sums(open)
    const made = await fork({ runId: "copy", edits: { c: { input: 0 } } })
    await swarm.delete(key)
    expect(await swarm.get({ ...key, runId: "copy" })).toEqual(made)
  })

  it("reruns what failed with everything downstream, and refuses a run with nothing to redo", async () => {
    const failing = new Set(["b"])
    const { original, ran, swarm } = await sums(open, failing)
    expect(statuses(original)).toEqual({ a: "completed", b: "failed", c: "blocked", lone: "completed" })
    failing.clear()
    const again = await (await swarm.rerun(key)).result
    expect([again.run.status, outputOf(again, "c"), ran]).toEqual(["completed", 111, ["b", "c"]])
    expect((await rejection(swarm.rerun(again.run))).message).toContain("nothing to redo")
  })

  it.each([
    [{ atSequence: 999 }, "atSequence is 999"],
    [{ edits: { nobody: { input: 1 } } }, 'no task "nobody"'],
    [{ edits: { a: { prompt: "Hi." } } }, "is a reducer"],
    [{ runId: key.runId }, "exists"]
  ])("refuses %j and stores nothing", async (options, why) => {
    const { swarm } = await sums(open)
    expect((await rejection(swarm.fork(key, options))).message).toContain(why)
    expect((await swarm.list({ scope: key.scope })).items).toHaveLength(1)
  })

  it("does not pay again for finished agents, and starts an edited one afresh", async () => {
    const swarm = (await open()).swarm({ agents: { a: {} }, script: ["one", "two", "three"] })
    await swarm.finish([...ask, { id: "u", agent: "a", prompt: "Old.", after: ["t"] }])
    const forked = await (await swarm.fork(key, { edits: { u: { prompt: "New." } } })).result
    expect([outputOf(forked, "t"), outputOf(forked, "u"), forked.run.usage.modelCalls]).toEqual(["one", "three", 1])
    expect(swarm.requests[2].messages).toHaveLength(1)
    expect(JSON.stringify(swarm.requests[2].messages)).toMatch(/New\./)
  })

  it("keeps an uncertain call uncertain through a cancel and a rerun, with its idempotency key", async () => {
    const [world, inside, keys] = [await open(), gate(), []]
    const pay = (_, { idempotencyKey }) => (keys.push(idempotencyKey) > 1 ? "paid" : (inside.open() ?? never()))
    const swarm = world.swarm({ agents: payer(pay), script: [call("pay"), "done"] })
    const run = await swarm.run({ ...key, tasks: ask })
    await inside
    await swarm.cancel(key)
    await run.result
    const held = await (await swarm.rerun(key)).result
    expect(entry(held, "t")).toMatchObject({
      status: "needs_reconciliation",
      uncertainCalls: [{ toolCallId: keys[0] }]
    })
    const done = await swarm.carryOn({ runId: held.run.runId, retryToolCallIds: { t: [keys[0]] } })
    expect([outputOf(done, "t"), keys, swarm.requests.length]).toEqual(["done", [keys[0], keys[0]], 2])
  })

  it("asks for an approval anew, even one that the original was given", async () => {
    let paid = 0
    const agents = payer(() => ++paid, { needsApproval: true })
    const swarm = (await open()).swarm({ agents, script: [call("pay"), "done"] })
    const [{ approvalId }] = entry(await swarm.finish(ask), "t").pendingApprovals
    await swarm.carryOn({ approvals: { t: [{ approvalId, approved: true }] } })
    for (const type of ["task.suspended", "approval.answered"]) {
      const forked = await (await swarm.fork(key, { atSequence: (await waitFor(swarm, type)).sequence })).result
      expect([forked.run.status, entry(forked, "t").pendingApprovals.length, paid]).toEqual(["suspended", 1, 1])
    }
  })

  it("holds a cancelled task for reconciling only if its attempt was cut off", async () => {
    const agents = payer(() => "paid", { needsApproval: true })
    const swarm = (await open()).swarm({ agents, reducers: { stuck: { execute: never } }, script: [call("pay")] })
    const run = await swarm.run({ ...key, tasks: [{ id: "cut", reducer: "stuck" }, ...ask] })
    await waitFor(swarm, "task.suspended")
    await swarm.cancel(key)
    await run.result
    const first = await (await swarm.fork(key)).result
    await swarm.cancel({ ...key, runId: first.run.runId })
    const second = await (await swarm.fork({ ...key, runId: first.run.runId })).result
    for (const forked of [first, second]) {
      expect(statuses(forked)).toEqual({ cut: "needs_reconciliation", t: "suspended" })
      expect(entry(forked, "t").pendingApprovals).toHaveLength(1)
    }
  })

  it("archives a run and restores it", async () => {
    const { swarm } = await sums(open)
    const count = async (archived) => (await swarm.list({ scope: key.scope, archived })).items.length
    await swarm.archive(key)
    expect([await count(true), await count(false), await count()]).toEqual([1, 0, 1])
    await swarm.archive(key, false)
    expect([await count(true), await count(false)]).toEqual([0, 1])
  })
}
