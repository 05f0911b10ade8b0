import { expect, it } from "@effect/vitest"
import { ask, call, entry, gate, journal, key, never, rejection, waitFor } from "../support.ts"

const one = [{ id: "t", reducer: "r" }]

const counting = () => {
  const seen = { runs: 0 }
  return {
    seen,
    reducers: { r: { execute: () => ++seen.runs }, no: { execute: () => Promise.reject(new Error("No.")) } }
  }
}

export const repeats = (open) => {
  it("starts one run for a repeated requestId, at once or later, and journals who asked", async () => {
    const { reducers, seen } = counting()
    const world = await open()
    const [a, b] = [world.swarm({ reducers }), world.swarm({ reducers })]
    const given = { scope: "acme", tasks: one, requestId: "act", by: "ada" }
    const handles = await Promise.all([a.run(given), a.run(given), b.run(given)])
    await Promise.all(handles.map(({ result }) => result))
    handles.push(await b.run(given), await b.enqueue(given))
    expect(new Set(handles.map(({ uid }) => uid)).size).toBe(1)
    expect([seen.runs, (await a.list()).items.length]).toEqual([1, 1])
    expect((await journal(a, handles[0])).filter(({ by }) => by === "ada")).toMatchObject([
      { type: "request.accepted" }
    ])
  })

  it("takes neither another job under a used requestId, nor another's run under the same runId, for a repeat", async () => {
    const swarm = (await open()).swarm({ reducers: counting().reducers })
    await swarm.finish(one, { requestId: "act" })
    const other = await rejection(swarm.finish([{ id: "u", reducer: "r" }], { requestId: "act" }))
    expect(other).toMatchObject({ _tag: "InvalidInput", message: expect.stringContaining("used for another request") })
    expect(await rejection(swarm.finish(one, { requestId: "second" }))).toMatchObject({ _tag: "RunExists" })
  })

  it("makes one fork and one rerun for a repeated requestId, and one for each run that is forked", async () => {
    const { reducers, seen } = counting()
    const swarm = (await open()).swarm({ reducers })
    const second = { ...key, runId: "second" }
    for (const run of [key, second]) await swarm.finish([...one, { id: "bad", reducer: "no" }], run)
    const options = { edits: { t: { input: 1 } }, requestId: "act" }
    const forks = await Promise.all([swarm.fork(key, options), swarm.fork(key, options)])
    await forks[0].result
    forks.push(await swarm.fork(key, options))
    expect([new Set(forks.map(({ uid }) => uid)).size, seen.runs]).toEqual([1, 3])
    expect((await swarm.fork(second, options)).uid).not.toBe(forks[0].uid)
    expect(await rejection(swarm.fork(key, { ...options, edits: { t: { input: 2 } } }))).toMatchObject({
      _tag: "InvalidInput"
    })
    const again = () => swarm.rerun(key, { requestId: "again" })
    expect((await again()).uid).toBe((await again()).uid)
  })

  it("drains one driver for a repeated requestId, and not its successor", async () => {
    const world = await open()
    const options = { reducers: { r: { execute: never, replay: "safe" } } }
    const [first, second, operator] = [world.swarm(options), world.swarm(options), world.swarm(options)]
    await first.run({ ...key, tasks: one })
    const handle = await operator.attach(key)
    await handle.drain({ requestId: "act" })
    await second.resume(key)
    await handle.drain({ requestId: "act" })
    expect(await world.head()).toMatchObject({ hasRequests: false, lease: expect.any(Object) })
    await handle.drain({ requestId: "another" })
    expect((await world.head()).lease).toBe(null)
  })

  it("says when a budget had been raised to the same already", async () => {
    const swarm = (await open()).swarm({ budget: { modelCalls: 1 }, reducers: { r: { execute: never } } })
    await swarm.run({ ...key, tasks: one })
    const raise = () => swarm.raiseBudget(key, { modelCalls: 7 })
    expect([await raise(), await raise()]).toEqual([{ status: "accepted" }, { status: "accepted", unchanged: true }])
  })

  it("says when a verdict had been given already, and gives a repeat the first outcome", async () => {
    const paying = gate()
    const tools = { pay: { description: "", needsApproval: true, execute: () => paying } }
    const swarm = (await open()).swarm({ agents: { a: { tools } }, script: [call("pay"), "Done."] })
    const [{ approvalId }] = entry(await swarm.finish(ask), "t").pendingApprovals
    const approve = (requestId) =>
      swarm.answer(key, { approvals: { t: [{ approvalId, approved: true }] } }, { requestId })
    expect(await approve("ada")).toEqual({ status: "accepted" })
    await waitFor(swarm, "tool.started")
    expect(await approve("bob")).toEqual({ status: "accepted", unchanged: true })
    expect(await approve("ada")).toEqual({ status: "accepted" })
    expect(await approve("bob")).toEqual({ status: "accepted", unchanged: true })
    expect((await rejection(swarm.message(key, "t", " \n"))).message).toContain("blank")
  })
}
