import { Swarm } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import { ask, call, entry, gate, key, never, one, outputOf, until } from "../support.ts"

const parentOf = (child, options = { tasks: one }) => ({
  reducers: {
    r: { execute: async (_, { runChild }) => (await runChild("kid", child, options)).tasks[0].result?.output }
  }
})

const childKey = ({ children: [{ runId }] }) => ({ ...key, runId })

export const children = (open) => {
  it("runs children on a worker with one place, and gives each parent its child's typed output", async () => {
    const world = await open()
    const kid = { name: "kid", reducers: { r: { output: Schema.BigInt, execute: () => 7n } } }
    const definition = Swarm.define({
      name: "test",
      reducers: {
        leaf: kid.reducers.r,
        r: {
          execute: async (_, { runChild }) => {
            const { run, tasks } = await runChild("kid", definition, { tasks: [{ id: "leaf", reducer: "leaf" }] })
            return [typeof tasks[0].result.output, run.parent, run.labels]
          }
        }
      }
    })
    const swarm = world.swarm(definition.options)
    await swarm.startWorker({ capacity: 1 })
    const runs = await Promise.all(
      [..."abc"].map((runId) => swarm.enqueue({ ...key, runId, tasks: one, labels: { runId } }))
    )
    for (const { result, runId } of runs)
      expect(outputOf(await result, "t")).toEqual(["bigint", { runId, taskId: "t" }, { runId }])
    expect((await swarm.list()).items).toHaveLength(6)
  })

  it("follows its child into a suspension and out of it, with no worker", async () => {
    const world = await open()
    const pay = { description: "", needsApproval: true, execute: () => "paid" }
    const child = world.swarm({ name: "kid", agents: { a: { tools: { pay } } }, script: [call("pay"), "Done."] })
    const parent = world.swarm(parentOf(child, { tasks: ask }))
    const run = await parent.run({ ...key, tasks: one })
    const task = entry(await run.result, "t")
    expect(task).toMatchObject({ status: "suspended", children: [{ name: "kid", status: "suspended" }] })
    const [{ approvalId }] = (await child.pendingApprovals()).items
    await (
      await child.resume({ ...childKey(task), approvals: { t: [{ approvalId, approved: true }] } })
    ).result
    const done = await run.finished
    expect([outputOf(done, "t"), done.run.usage.modelCalls]).toEqual(["Done.", 2])
  })

  it("starts a child once though its parent's process dies", async () => {
    const world = await open()
    const [began, mayEnd] = [[], gate()]
    const kid = { name: "kid", reducers: { r: { execute: () => (began.push(1), mayEnd) } } }
    const options = parentOf(Swarm.define(kid))
    await world.swarm(kid).startWorker()
    const dying = world.swarm(options)
    await dying.run({ ...key, tasks: one })
    await expect.poll(() => began).toHaveLength(1)
    await dying.close()
    mayEnd.open("late")
    expect([outputOf(await world.swarm(options).carryOn(), "t"), began]).toEqual(["late", [1]])
  })

  it("cancels its children and theirs, from a process that has no code", async () => {
    const world = await open()
    const leaf = Swarm.define({ name: "leaf", reducers: { r: { execute: never } } })
    const middle = Swarm.define({ name: "middle", ...parentOf(leaf) })
    const swarms = [parentOf(middle), middle.options, leaf.options].map(world.swarm)
    for (const swarm of swarms) await swarm.startWorker()
    await swarms[0].enqueue({ ...key, tasks: one })
    const inner = childKey(await until(swarms[0], "waiting"))
    const innermost = childKey(await until(swarms[1], "waiting", inner))
    await until(swarms[2], "running", innermost)
    await world.client({ name: "other" }).cancel(key)
    for (const run of [key, inner, innermost]) expect((await swarms[0].get(run)).run.status).toBe("cancelled")
  })
}
