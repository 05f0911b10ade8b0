import { expect, it } from "@effect/vitest"
import { vi } from "vitest"
import { call, ask, gate, one, outputOf, rejection } from "../support.ts"

const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 })

/** A swarm whose reducer notes each start, and then waits for `hold`. */
const noting = (world, started, hold = () => undefined) =>
  world.swarm({ reducers: { r: { execute: (_, { runId }) => (started.push(runId), hold(runId)) } } })

export const turns = (open) => {
  it("takes scopes in turn, and a scope's runs by priority and then in order", async () => {
    const started = []
    const swarm = noting(await open(), started)
    const runs = []
    for (const [runId, priority] of [["a1"], ["a2"], ["a3", 5], ["a4"], ["a5", -1], ["a6"], ["b1"], ["b2"]])
      runs.push(await swarm.enqueue({ scope: runId[0], runId, tasks: one, priority }))
    await swarm.startWorker({ capacity: 1 })
    // A claim passes over a locked row, and to follow a run may lock it for a moment.
    await eventually(() => expect(started).toHaveLength(runs.length))
    await Promise.all(runs.map((run) => run.result))
    expect(started.filter((id) => id[0] === "a")).toEqual(["a3", "a1", "a2", "a4", "a6", "a5"])
    expect(started.map((id) => id[0]).join("")).toMatch(/^(abab|baba)aaaa$/)
  })

  it("leaves the places past perScope to other scopes", async () => {
    const [started, release] = [[], gate()]
    const swarm = noting(await open(), started, (runId) => runId[0] === "a" && release)
    const runs = await Promise.all([1, 2, 3, 4].map((n) => swarm.enqueue({ scope: "a", runId: `a${n}`, tasks: one })))
    await swarm.startWorker({ capacity: 3, perScope: 2 })
    await eventually(() => expect(started).toHaveLength(2))
    await (
      await swarm.enqueue({ scope: "b", runId: "b1", tasks: one })
    ).result
    expect(started).toHaveLength(3)
    release.open()
    await Promise.all(runs.map((run) => run.result))
  })

  it("starts a queue's runs in order, keeps a suspended one's place, and lets a waiting one be cancelled", async () => {
    const world = await open()
    const started = []
    const options = {
      reducers: { r: { execute: (_, { runId }) => void started.push(runId) } },
      agents: { a: { tools: { pay: { description: "", needsApproval: true, execute: () => "paid" } } } },
      script: [call("pay"), "Done."]
    }
    const [swarm, queue] = [world.swarm(options), { key: "customer:17" }]
    const first = await swarm.enqueue({ scope: "s", runId: "first", tasks: ask, queue })
    const later = []
    for (const [runId, priority] of [["x"], ["gone"], ["y", 9]])
      later.push(await swarm.enqueue({ scope: "t", runId, tasks: one, queue, priority }))
    await swarm.startWorker()
    const [{ approvalId }] = (await first.result).tasks[0].pendingApprovals
    const resumed = await world.swarm(options).resume(later[2])
    await later[1].cancel()
    expect((await swarm.get(later[0])).run).toMatchObject({
      waitingFor: 'its turn in the queue "customer:17"',
      queue: { key: "customer:17", concurrency: 1 }
    })
    expect(started).toEqual([])
    await swarm.answer(first, { approvals: { t: [{ approvalId, approved: true }] } })
    await resumed.result
    expect(started).toEqual(["x", "y"])
  })

  it("starts the children of one queue in the order that they were asked for", async () => {
    const [world, started] = [await open(), []]
    const leaf = world.swarm({ name: "leaf", reducers: { r: { execute: (_, { input }) => void started.push(input) } } })
    const execute = (_, { runChild }) =>
      Promise.all(
        [..."abcde"].map((input) => runChild(input, leaf, { tasks: [{ ...one[0], input }], queue: { key: "q" } }))
      )
    await leaf.startWorker()
    await world.swarm({ reducers: { r: { execute } } }).finish(one)
    expect(started.join("")).toBe("abcde")
  })

  it("queues children, and refuses one that names an ancestor's queue", async () => {
    const world = await open()
    const leaf = world.swarm({ name: "leaf", reducers: { r: { execute: () => 1 } } })
    const execute = async (_, { runChild }) => [
      (await runChild("own", leaf, { tasks: one, queue: { key: "leaves" } })).run.priority,
      (await rejection(runChild("taken", leaf, { tasks: one, queue: { key: "top" } }).then(String))).message
    ]
    const middle = world.swarm({ name: "middle", reducers: { r: { execute } } })
    const top = world.swarm({
      reducers: {
        r: { execute: async (_, { runChild }) => outputOf(await runChild("m", middle, { tasks: one }), "t") }
      }
    })
    await top.startWorker()
    const run = await top.enqueue({ scope: "s", tasks: one, priority: 3, queue: { key: "top" } })
    expect(outputOf(await run.finished, "t")).toEqual([3, expect.stringContaining('is in the queue "top"')])
  })
}
