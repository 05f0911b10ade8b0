import assert from "node:assert/strict"
import type { Reducer } from "@effect-swarm/core"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import { type Figures, now, sized, sum, times, until } from "../harness.ts"
import { completed } from "../rig/completed.ts"
import { varied } from "../rig/varied.ts"
import { listen } from "../rig/witness.ts"
import { newPlace, type Place, startWorkers } from "../rig/workers.ts"
import { freshStore, type StoreName } from "../stores.ts"

const [hosts, permits, tasksInRun] = [20, 2, 10]
const tasks = sized(1000)

const hostOf = (url: unknown) => String(url).split("/")[3] ?? ""

const definition = {
  name: "bench",
  reducers: {
    fetch: {
      replay: "safe",
      rateLimit: { key: ({ input }: { readonly input: unknown }) => hostOf(input), concurrency: permits },
      execute: async (_: unknown, { input }: Reducer.Context) => (await fetch(`${input}/${process.pid}`)).text()
    }
  }
} as const

export const worker = async (place: Place) => {
  await createSwarm({ ...definition, store: (await freshStore(...place)).layer }).startWorker()
  return {}
}

/** As many for each host, in a shuffled order. A page takes up to twice the `least` milliseconds. */
const urlsAt = (origin: string, least: number) =>
  times(tasks, (index) => ({ index, rank: varied(`rank ${index}`, 0, 1e9) }))
    .toSorted((a, b) => a.rank - b.rank)
    .map(({ index }) => `${origin}/host-${index % hosts}/${varied(`page ${index}`, least, 2 * least)}`)

/** 1,000 fetches from 20 hosts that each allow two at once. Once 600 are done, the worker with the most under way is killed. */
const crawl = async (storeName: StoreName, address: string, least: number) => {
  const { counts, open, origin, visits } = await listen()
  const { close, layer, place } = await newPlace(storeName, address)
  const client = createClient({ ...definition, store: layer })
  const workers = await startWorkers<typeof worker>(import.meta.url, place)
  const enqueue = (urls: ReadonlyArray<string>) =>
    Promise.all(
      times(urls.length / tasksInRun, (run) => {
        const own = urls.slice(run * tasksInRun, (run + 1) * tasksInRun)
        const fetches = own.map((input, index) => ({ id: `t${index}`, reducer: "fetch" as const, input }))
        return client.enqueue({ scope: `tenant ${run % 10}`, tasks: fetches })
      })
    )
  await completed(await enqueue(urlsAt(origin, 5)))
  visits.length = counts.answered = 0

  const urls = urlsAt(origin, least)
  const runs = await enqueue(urls)
  await until(() => counts.answered >= 0.6 * tasks && open.size > 0, "The fetches stopped.", 5)
  const heldBy = (pid: number | undefined) => [...open].filter((visit) => visit.pid === pid).length
  const [victim] = workers.each.toSorted((a, b) => heldBy(b.pid) - heldBy(a.pid))
  const killedAt = now()
  const heldMillis = sum(visits.map(({ at, millis }) => Math.min(millis, killedAt - at)))
  await victim?.kill()
  await until(() => counts.answered >= tasks, "The fetches did not go on after the kill.")
  assert.deepEqual(await completed(runs), urls.map(hostOf))
  assert(visits.length > tasks, "The kill cut no fetch off.")
  await Promise.all([workers.kill(), client.close().then(close)])
  return {
    mostHolders: counts.mostHolders,
    permitsUsed: (100 * heldMillis) / (hosts * permits * (killedAt - (visits[0]?.at ?? NaN))),
    afterKillSeconds: (Math.max(...visits.map(({ at, millis }) => at + millis)) - killedAt) / 1000
  }
}

export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const [slow, quick] = [await crawl(storeName, address, 1000), await crawl(storeName, address, 200)]
  return {
    mostHolders: Math.max(slow.mostHolders, quick.mostHolders),
    permitsUsed: slow.permitsUsed,
    permitsUsedQuickly: quick.permitsUsed,
    afterKillSeconds: quick.afterKillSeconds
  }
}
