import { expect, it } from "@effect/vitest"
import { Effect, Logger } from "effect"
import { ask, call, collect, entry, gate, key, never } from "../support.ts"

const chain = Array.from({ length: 40 }, (_, at) => ({
  id: `t${at}`,
  reducer: "r",
  dependsOn: at ? [`t${at - 1}`] : []
}))
const reducers = { r: { execute: () => ({ n: 1 }) } }
const whole = (swarm, run = key) => collect(swarm.events(run, { follow: false, bodies: true }))

export const observers = (open) => {
  it("gives onEvent each stored event once, in order, with its body, by the time that the swarm has closed", async () => {
    const world = await open()
    const seen = []
    const onEvent = async (event, run) => {
      expect((await world.head()).sequence).toBeGreaterThanOrEqual(event.sequence)
      seen.push({ event, run })
    }
    const swarm = world.swarm({ reducers, onEvent, drainGrace: "20 seconds" })
    await swarm.finish(chain)
    await swarm.close()
    expect(seen).toEqual((await whole(world.swarm({}))).map((event) => ({ event, run: key })))
  })

  it("finishes a run whose onEvent hangs, and gives the rest once that goes on", async () => {
    const [held, seen] = [gate(), []]
    const swarm = (await open()).swarm({ reducers, onEvent: (event) => (seen.push(event.sequence), held) })
    const { run } = await swarm.finish(chain)
    await expect.poll(() => seen).toEqual([1])
    held.open()
    await expect.poll(() => seen.length).toBe(run.sequence)
  })

  it("closes although onEvent never ends", async () => {
    const swarm = (await open()).swarm({ reducers, onEvent: never })
    expect((await swarm.finish(chain)).run.status).toBe("completed")
    await swarm.close()
  })

  it("logs an onEvent that throws, rejects, fails or spoils its event, and goes on", async () => {
    const logged = []
    const layer = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => void logged.push(String(message)))
    )
    const onEvent = (event) => {
      if (event.task) event.task.dependsOn = ["nobody"]
      if (event.sequence % 3 === 0) throw new Error("Thrown.")
      return event.sequence % 3 === 1 ? Promise.reject(new Error("Rejected.")) : Effect.fail("Failed.")
    }
    const { run } = await (await open()).swarm({ reducers, onEvent, layer }).finish(chain)
    expect(run.status).toBe("completed")
    await expect.poll(() => logged.filter((line) => line.startsWith("onEvent failed")).length).toBe(run.sequence)
  })

  it("gives a worker what a process without the definition wrote meanwhile, and a fork's own events", async () => {
    const world = await open()
    const seen = []
    const tools = { pay: { description: "", needsApproval: true, execute: () => "Paid." } }
    const onEvent = ({ sequence }, { runId }) => seen.push(`${runId} ${sequence}`)
    const worker = world.swarm({ agents: { a: { tools } }, script: [call("pay"), "Done."], onEvent })
    const [{ approvalId }] = entry(await worker.finish(ask), "t").pendingApprovals
    const operator = world.swarm({ name: "other", onEvent })
    await operator.answer(key, { approvals: { t: [{ approvalId, approved: true }] } })
    await worker.carryOn()
    const fork = await worker.fork(key, { runId: "f" })
    await fork.result
    const forked = await whole(worker, fork)
    const own = forked.slice(forked.findIndex(({ type }) => type === "run.forked"))
    const expected = [
      ...(await whole(worker)).map(({ sequence }) => `r ${sequence}`),
      ...own.map(({ sequence }) => `f ${sequence}`)
    ]
    await expect.poll(() => seen.toSorted((a, b) => b[0].localeCompare(a[0]))).toEqual(expected)
  })
}
