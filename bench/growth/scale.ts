import assert from "node:assert/strict"
import { Runs } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { type Figures, inLanes, isolated, median, peakMegabytes, sized, timed, times } from "../harness.ts"
import { scripted } from "../scripted.ts"
import { concurrency, output } from "../speed.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"
import { fanOf } from "../swarm.ts"

const key = { scope: "bench", runId: "big" }

/** Each request is timed in this many fresh processes. */
const laps = 3

interface Place {
  readonly store: StoreName
  readonly address: string
  readonly name: string
}

interface Approval {
  readonly taskId: string
  readonly approvalId: string
}

const open = async ({ address, name, store }: Place) => {
  const seen = { executed: 0, publishedAt: new Map<string, number>() }
  const work = async () => {
    seen.executed++
    return output
  }
  const publish = async (_: unknown, { taskId }: { readonly taskId: string }) =>
    void seen.publishedAt.set(taskId, performance.now())
  const swarm = createSwarm({
    name: "bench",
    concurrency,
    store: (await freshStore(store, address, name)).layer,
    model: scripted(({ messages }) => (messages.length > 1 ? "Done." : { toolCalls: [{ name: "publish" }] })),
    reducers: { work: { execute: work } },
    agents: { editor: { tools: { publish: { description: "Publishes.", needsApproval: true, execute: publish } } } }
  })
  await swarm.list()
  return { swarm, seen }
}

/** Runs a fan. Calls that wait for approval follow it, so that other processes have the whole run to come back to. */
export const fan = async (place: Place, width: number) => {
  const { seen, swarm } = await open(place)
  const graph = fanOf(width)
  const editors = times(
    2 * laps,
    (n) => ({ id: `editor${n}`, agent: "editor", prompt: "Go.", after: ["join"] }) as const
  )
  const start = performance.now()
  const { run, tasks } = await (await swarm.run({ ...key, tasks: [...graph, ...editors] })).result
  const [millis, megabytes] = [performance.now() - start, peakMegabytes()]
  await swarm.close()
  assert.deepEqual([run.counts.completed, seen.executed], [graph.length, graph.length])
  const approvals = tasks.flatMap(({ pendingApprovals = [], task }) =>
    pendingApprovals.map(({ approvalId }): Approval => ({ taskId: task.id, approvalId }))
  )
  assert.equal(approvals.length, editors.length)
  return { rate: (graph.length / millis) * 1000, megabytes, approvals }
}

export const getTask = async (place: Place, id: string) => {
  const { swarm } = await open(place)
  const millis = await timed(async () => assert.deepEqual((await swarm.getTask(key, id)).result?.output, output))
  await swarm.close()
  return millis
}

/** From `resume` until the call that it approves runs. */
export const resume = async (place: Place, { approvalId, taskId }: Approval) => {
  const { seen, swarm } = await open(place)
  const start = performance.now()
  const { result } = await swarm.resume({ ...key, approvals: { [taskId]: [{ approvalId, approved: true }] } })
  const { tasks } = await result
  await swarm.close()
  assert.deepEqual([tasks.find(({ task }) => task.id === taskId)?.status, seen.executed], ["completed", 0])
  const publishedAt = seen.publishedAt.get(taskId)
  assert(publishedAt)
  return publishedAt - start
}

/** From `answer` to its outcome, in a process without the definition, as the command and the dashboard are. */
export const approve = async ({ address, name, store }: Place, { approvalId, taskId }: Approval) => {
  const runtime = ManagedRuntime.make(Layer.provide(Runs.layer(), (await freshStore(store, address, name)).layer))
  const runs = await runtime.runPromise(Runs.Runs)
  await runtime.runPromise(runs.list())
  const answer = runs.answer(key, { approvals: { [taskId]: [{ approvalId, approved: true }] } })
  const millis = await timed(async () => assert.equal((await runtime.runPromise(answer)).status, "accepted"))
  assert.deepEqual((await runtime.runPromise(runs.getTask(key, taskId))).pendingApprovals ?? [], [])
  await runtime.dispose()
  return millis
}

const build = (place: Place, width: number) =>
  isolated<Awaited<ReturnType<typeof fan>>>(import.meta.url, "fan", place, width)

const timeRequests = async (place: Place, width: number, approvals: Array<Approval>) => {
  const typical = async (request: string, subject: () => unknown) =>
    median(await inLanes(laps, 1, () => isolated<number>(import.meta.url, request, place, subject())))
  return {
    getTask: await typical("getTask", () => `t${width >> 1}`),
    resume: await typical("resume", () => approvals.pop()),
    approve: await typical("approve", () => approvals.pop())
  }
}

/** A fan of 100,000 against one of 10,000: running it, and then each request to it. Nothing shares a process. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const at = async (width: number) => {
    const place = { store, address, name: freshName() }
    const { approvals, ...built } = await build(place, width)
    return { ...built, millis: store === "memory" ? undefined : await timeRequests(place, width, approvals) }
  }
  const [few, all] = [await at(sized(10_000)), await at(sized(100_000))]
  const figures: Figures = { bigFan: all.rate, bigFanTime: few.rate / all.rate, bigFanMegabytes: all.megabytes }
  if (!few.millis || !all.millis) return figures
  for (const request of ["resume", "approve", "getTask"] as const) {
    figures[`${request}Millis`] = all.millis[request]
    figures[request] = all.millis[request] / few.millis[request]
  }
  return figures
}
