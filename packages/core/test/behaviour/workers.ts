import { TaskRunner } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { ask, call, entry, gate, journal, key, one, outputOf, statuses, waitFor } from "../support.ts"

export const workers = (open) => {
  it("leaves an enqueued run to a worker, and starts nothing before its time", async () => {
    const world = await open()
    const options = { reducers: { r: { execute: () => Date.now() } } }
    const client = world.swarm(options)
    const at = Date.now() + 300
    const [soon, late] = [
      await client.enqueue({ ...key, tasks: one, at }),
      await client.enqueue({ scope: "s", tasks: one, at: new Date(at + 3_600_000) })
    ]
    await world.swarm(options).startWorker()
    expect(outputOf(await soon.result, "t")).toBeGreaterThanOrEqual(at)
    expect((await client.get(late)).run).toMatchObject({ status: "running", sequence: 2 })
  })

  it("drives no more runs than its capacity", async () => {
    const world = await open()
    let [live, peak] = [0, 0]
    const full = gate()
    const execute = async () => {
      peak = Math.max(peak, ++live)
      if (live === 2) full.open()
      await full
      live--
    }
    const swarm = world.swarm({ reducers: { r: { execute } } })
    const runs = await Promise.all(Array.from({ length: 6 }, () => swarm.enqueue({ scope: "s", tasks: one })))
    await swarm.startWorker({ capacity: 2 })
    await Promise.all(runs.map((run) => run.result))
    expect(peak).toBe(2)
  })

  it("claims only the definitions and versions that it has", async () => {
    const world = await open()
    const r = { execute: () => 1 }
    const deployments = {
      old: { reducers: { r } },
      renamed: { name: "other", reducers: { r } },
      bumped: { version: "2", reducers: { r } },
      rebound: { reducers: { r: { ...r, version: "2" } } }
    }
    for (const [runId, options] of Object.entries(deployments))
      await world.swarm(options).enqueue({ scope: "s", runId, tasks: one })
    const claimed = async (options) => (await world.swarm(options).recover()).map(({ runId }) => runId)
    expect(await claimed({ reducers: { r, added: r } })).toEqual(["old"])
    for (const runId of ["renamed", "bumped", "rebound"]) expect(await claimed(deployments[runId])).toEqual([runId])
  })

  it.each(["here", "elsewhere"])(
    "drains from %s at a step boundary, and another driver goes on with no reconciliation",
    async (where) => {
      const world = await open()
      const release = gate()
      let runs = 0
      const options = {
        drainGrace: "30 seconds",
        agents: { a: { tools: { pay: { description: "", execute: () => ++runs && release } } } }
      }
      const first = world.swarm({ ...options, script: [call("pay")] })
      const run = await first.run({ ...key, tasks: ask })
      await waitFor(first, "tool.started")
      const drained = (where === "here" ? run : await world.swarm({}).attach(key)).drain()
      if (where === "elsewhere") await waitFor(first, "request.accepted")
      else await first.get(key)
      release.open("paid")
      await drained
      expect([statuses(await first.get(key)), (await world.head()).lease]).toEqual([{ t: "pending" }, null])
      await world.swarm({ ...options, script: ["done"] }).startWorker()
      expect([entry(await run.result, "t"), runs]).toMatchObject([{ attempt: 1, result: { output: "done" } }, 1])
    }
  )

  it("wakes a suspended run when its approval times out", async () => {
    const world = await open()
    const options = {
      agents: {
        a: { tools: { pay: { description: "", needsApproval: true, approvalTimeout: 200, execute: () => 1 } } }
      }
    }
    await world.swarm({ ...options, script: [call("pay")] }).run({ ...key, tasks: ask })
    const worker = world.swarm({ ...options, script: ["gave up", "gave up"] })
    await worker.startWorker()
    await expect.poll(async () => (await world.head()).status, { timeout: 30_000 }).toBe("completed")
    expect((await journal(worker)).filter(({ type }) => /^(approval|tool)/.test(type))).toMatchObject([
      {},
      { approved: false },
      { isError: true }
    ])
  })

  it("lets go of a run that only waits for a distant retry", async () => {
    const world = await open()
    const swarm = world.swarm({ reducers: { r: { execute: () => Promise.reject(new Error("not yet")) } } })
    await swarm.enqueue({ ...key, tasks: [{ ...one[0], retry: { attempts: 2, delay: "1 hour" } }] })
    await swarm.startWorker()
    await waitFor(swarm, "task.retrying")
    expect(await world.head()).toMatchObject({
      status: "running",
      lease: null,
      wakeAt: entry(await swarm.get(key), "t").retryAt
    })
  })

  it("gives a due run the place of one that waits for another run's task", async () => {
    const tools = { pay: { description: "", needsApproval: true, execute: () => "Paid." } }
    const script = ({ messages }) => (messages.length > 1 ? "Done." : call("pay"))
    const world = await open()
    const [client, worker] = [0, 1].map(() => world.swarm({ agents: { a: { tools } }, script }))
    const runs = []
    for (const runId of ["x", "y", "z"]) {
      const { tasks } = await client.finish(ask, { runId })
      const next = { ...key, runId: `${runId}2`, tasks: [{ ...ask[0], continues: { runId, taskId: "t" } }] }
      runs.push({ runId, approvalId: tasks[0].pendingApprovals[0].approvalId, followUp: await client.enqueue(next) })
    }
    await worker.startWorker({ capacity: 2 })
    const stranger = await client.enqueue({ ...key, scope: "other", tasks: ask })
    expect((await stranger.result).run.status).toBe("suspended")
    const approver = world.swarm({ name: "approver" })
    for (const { approvalId, runId } of runs)
      await approver.answer({ ...key, runId }, { approvals: { t: [{ approvalId, approved: true }] } })
    for (const { followUp } of runs) expect(outputOf(await followUp.result, "t")).toBe("Done.")
  })

  it("gives a due run the place of one that waits for a runner, or for a retry", async () => {
    const place = ({ runHere }) =>
      Effect.succeed({ run: runHere, availability: (binding) => binding !== "far" || "No runner." })
    const reducers = {
      far: { execute: () => 1 },
      flaky: { execute: () => Promise.reject(new Error("No.")) },
      r: { execute: () => 1 }
    }
    const swarm = (await open()).swarm({
      reducers,
      leaseTtl: "2 hours",
      layer: Layer.succeed(TaskRunner.TaskRunner, { open: place })
    })
    await swarm.startWorker({ capacity: 1 })
    const retry = { attempts: 2, delay: "1 hour" }
    for (const [reducer, type] of [
      ["far", "binding.stalled"],
      ["flaky", "task.retrying"]
    ]) {
      await waitFor(swarm, type, await swarm.enqueue({ ...key, runId: reducer, tasks: [{ id: "t", reducer, retry }] }))
    }
    expect((await (await swarm.enqueue({ ...key, tasks: one })).result).run.status).toBe("completed")
  })
}
