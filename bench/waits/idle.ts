import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import type { Reducer } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { copierOn } from "../copies.ts"
import { callsCounted } from "../counted.ts"
import { allParked, oneTask } from "../handler.ts"
import { cpuMillis, type Figures, inLanes, isolated, sized } from "../harness.ts"
import { opened } from "../opened.ts"
import { type Fresh, freshName, freshStore, type StoreName } from "../stores.ts"

/** At the default of 500 ms, a few seconds would hold too few polls to measure. */
const pollInterval = 20

const [settling, watching] = [1000, 3000]

const execute = async (_: unknown, { input, sleep }: Reducer.Context) => input ?? (await sleep("nap", "1 day"))

const swarmOn = (store: Fresh["layer"]) =>
  createSwarm({ name: "bench", store, pollInterval, reducers: { handler: { execute } } })

/** Makes a store of sleeping runs, which are copies of a real one, and gives its name. */
const sleepers = async (count: number, storeName: StoreName, address: string) => {
  const name = freshName()
  const { close, layer, store } = await opened(await freshStore(storeName, address, name))
  const swarm = swarmOn(layer)
  await swarm.enqueue(oneTask)
  await swarm.startWorker()
  await allParked(swarm.list, "waiting")
  const copy = await copierOn(store)
  const last = (await inLanes(count - 1, 64, () => copy())).at(-1)
  assert(last)
  assert.equal((await swarm.getTask(last, "t")).waits?.[0]?.kind, "sleep")
  await swarm.close()
  await close()
  return name
}

export const fill = async (store: StoreName, address: string) => ({
  few: await sleepers(sized(100), store, address),
  many: await sleepers(sized(100_000), store, address)
})

/** What a worker uses in a second with nothing due. It then has to take a run that is. */
export const watch = async (name: string, storeName: StoreName, address: string) => {
  const { counts, store } = callsCounted(await freshStore(storeName, address, name))
  const swarm = swarmOn(store)
  await swarm.startWorker()
  await setTimeout(settling)
  const before = { cpu: cpuMillis(), calls: counts.calls }
  await setTimeout(watching)
  const [cpu, calls] = [cpuMillis() - before.cpu, counts.calls - before.calls]
  assert(calls > 0, "The worker did not poll.")
  const awake = await swarm.enqueue({ ...oneTask, tasks: [{ ...oneTask.tasks[0], input: "awake" }] })
  assert.equal((await awake.result).tasks[0]?.result?.output, "awake")
  await swarm.close()
  return { cpu: (cpu / watching) * 1000, calls: (calls / watching) * 1000 }
}

/** An idle worker among 100,000 sleeping runs, over one among 100. Each is a process, and they idle side by side. */
export default async (names: Awaited<ReturnType<typeof fill>>, store: StoreName, address: string): Promise<Figures> => {
  const watched = (name: string) =>
    isolated<Awaited<ReturnType<typeof watch>>>(import.meta.url, "watch", name, store, address)
  const [few, many] = await Promise.all([watched(names.few), watched(names.many)])
  return { idleCpuMillis: many.cpu, idleCpu: many.cpu / few.cpu, idleCalls: many.calls / few.calls }
}
