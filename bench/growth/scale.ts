import assert from "node:assert/strict"
import { createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { type Figures, isolated, peakMegabytes, sized } from "../harness.ts"
import { concurrency, output } from "../speed.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"
import { fanOf } from "../swarm.ts"

const key = { scope: "bench", runId: "big" }

const open = async (store: StoreName, address: string, name: string) => {
  const seen = { executed: 0, publishedAt: NaN }
  const work = async () => {
    seen.executed++
    return output
  }
  const publish = () => (seen.publishedAt = performance.now())
  const swarm = createSwarm({
    name: "bench",
    concurrency,
    store: (await freshStore(store, address, name)).layer,
    model: ScriptedModel.layer(({ messages }) =>
      messages.length > 1 ? "Done." : { toolCalls: [{ name: "publish" }] }
    ),
    reducers: { work: { execute: work } },
    agents: { editor: { tools: { publish: { description: "Publishes.", needsApproval: true, execute: publish } } } }
  })
  await swarm.list()
  return { swarm, seen }
}

/** The milliseconds from `resume` until the approved call runs. */
export const resume = async (store: StoreName, address: string, name: string, approvalId: string) => {
  const { seen, swarm } = await open(store, address, name)
  const start = performance.now()
  const { result } = await swarm.resume({ ...key, approvals: { last: [{ approvalId, approved: true }] } })
  assert.deepEqual([(await result).run.status, seen.executed], ["completed", 0])
  assert(seen.publishedAt > start)
  await swarm.close()
  return seen.publishedAt - start
}

/** A fan of 100,000, followed by a call that waits for approval, so that another process has the whole run to resume. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const name = freshName()
  const { seen, swarm } = await open(store, address, name)
  const fan = fanOf(sized(100_000))
  const tasks = [...fan, { id: "last", agent: "editor", prompt: "Publish it.", dependsOn: ["join"] } as const]
  const start = performance.now()
  const snapshot = await (await swarm.run({ ...key, tasks })).result
  const millis = performance.now() - start
  const figures = { bigFan: (fan.length / millis) * 1000, bigFanMegabytes: peakMegabytes() }
  await swarm.close()
  assert.deepEqual([snapshot.run.counts.completed, seen.executed], [fan.length, fan.length])
  if (store === "memory") return figures
  const approvalId = snapshot.tasks.at(-1)?.pendingApprovals?.[0]?.approvalId
  const resumed = await isolated<number>(import.meta.url, "resume", store, address, name, approvalId)
  return { ...figures, resumeShare: resumed / millis }
}
