import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { Redis } from "ioredis"
import { Client } from "pg"
import { type Figures, isolated, median, sized, timed } from "../harness.ts"
import { output } from "../speed.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"
import { chainOf, swarmOn } from "../swarm.ts"

const key = { scope: "bench", runId: "followed" }
const laps = sized(100)

/** Before each write, so that it meets an idle server and an idle reader. */
const pause = 10

/** Milliseconds on a clock that all processes of the machine share. */
const now = () => Number(process.hrtime.bigint()) / 1e6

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

const bareClient = async (store: StoreName, url: string, name: string) => {
  if (store === "redis") {
    const redis = new Redis(url)
    return { write: () => redis.rpush(name, "{}"), close: () => redis.quit() }
  }
  const client = new Client(url)
  await client.connect()
  await client.query(`CREATE TABLE ${name}.bare (data text)`)
  return { write: () => client.query(`INSERT INTO ${name}.bare VALUES ('{}')`), close: () => client.end() }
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
  assert.deepEqual([returns.length, arrivals.length], [laps, laps])
  const noticeMillis = median(arrivals.map((arrival, index) => arrival - (returns[index] ?? NaN)))

  const { close, write } = await bareClient(store, address, name)
  const trips: Array<number> = []
  while (trips.length < laps) trips.push(await setTimeout(pause).then(() => timed(write)))
  await close()
  return { noticeMillis, notice: noticeMillis / median(trips) }
}
