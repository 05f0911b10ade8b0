import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { EventEmitter, once } from "node:events"
import { type FlowJobNode, FlowProducer, type Job, Worker } from "bullmq"
import { times } from "../harness.ts"
import { concurrency, type OpenEngine } from "../speed.ts"
import { freshName } from "../stores.ts"

interface Data {
  readonly sleep?: number
  /** How many tasks a fan has. */
  readonly width?: number
  /** Set on a fan's first job, and on the job that ends a flow. */
  readonly runId?: string
}

export const open: OpenEngine = async (work, _, address) => {
  const queueName = freshName()
  const connection = { url: address }
  const flows = new FlowProducer({ connection })
  const job = (name: string, data: Data = {}) => ({ name, queueName, data })

  // A flow is a tree whose children run first. So a fan's first job adds the rest.
  const process = async (current: Job<Data>) => {
    const { data, name } = current
    if (name === "join") assert.equal(Object.keys(await current.getChildrenValues()).length, data.width)
    const result = await work(data.sleep)
    if (name === "first") await flows.add({ ...job("join", data), children: times(data.width ?? 0, () => job("task")) })
    return result
  }

  // The worker's own event follows the stored result, and is sooner than `QueueEvents`.
  const ends = new EventEmitter().setMaxListeners(0)
  const worker = new Worker(queueName, process, { connection, concurrency })
    .on("completed", ({ data, name }, result) => name !== "first" && data.runId && ends.emit(data.runId, result))
    .on("failed", (_job, error) => ends.emit("error", error))
  await Promise.all([flows.waitUntilReady(), worker.waitUntilReady()])

  const finish = async (flow: FlowJobNode) => {
    const runId = randomUUID()
    const [[result]] = await Promise.all([once(ends, runId), flows.add({ ...flow, data: { ...flow.data, runId } })])
    return result
  }

  const chainOf = ([first = 0, ...rest]: ReadonlyArray<number>) =>
    rest.reduce<FlowJobNode>(
      (earlier, sleep) => ({ ...job("task", { sleep }), children: [earlier] }),
      job("task", { sleep: first })
    )

  return {
    fan: (width) => () => finish(job("first", { width })),
    chain: (length) => {
      const flow = chainOf(times(length, () => 0))
      return () => finish(flow)
    },
    sleepers: (chains) => async () => (await Promise.all(chains.map(chainOf).map(finish))).at(-1),
    close: async () => void (await Promise.all([worker.close(), flows.close()]))
  }
}
