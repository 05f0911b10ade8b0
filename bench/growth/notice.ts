import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { type Figures, isolated, now } from "../harness.ts"
import { bareRoundTrip, laps, medianDelay, pause } from "../roundTrip.ts"
import { output } from "../speed.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"
import { chainOf, swarmOn } from "../swarm.ts"

const key = { scope: "bench", runId: "followed" }

/** Drives the run, and tells when each task returned. */
export const drive = async (store: StoreName, address: string, name: string) => {
  const returns: Array<number> = []
  const { swarm } = await swarmOn((await freshStore(store, address, name)).layer, async () => {
    await setTimeout(pause)
    returns.push(now())
    return output
  })
  assert.equal((await (await swarm.resume(key)).result).run.status, "completed")
  await swarm.close()
  return returns
}

/** From a task's return in one process to its `task.completed` in another, against the driver's plainest write. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const name = freshName()
  const { swarm } = await swarmOn((await freshStore(store, address, name)).layer, () => assert.fail("It only reads."))
  const run = await swarm.enqueue({ ...key, tasks: chainOf("t", laps) })
  const arrivals: Array<number> = []
  const follow = async () => {
    for await (const { type } of run.events()) if (type === "task.completed") arrivals.push(now())
  }
  const [returns] = await Promise.all([
    isolated<Array<number>>(import.meta.url, "drive", store, address, name),
    follow()
  ])
  await swarm.close()
  const noticeMillis = medianDelay(returns, arrivals)
  return { noticeMillis, notice: noticeMillis / (await bareRoundTrip(store, address, name)) }
}
