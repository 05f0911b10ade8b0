import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import type { Reducer } from "@effect-swarm/core"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { callsCounted } from "../counted.ts"
import { type Figures, inLanes, now, sized, sum, times, until } from "../harness.ts"
import { newPlace, type Place, startWorkers } from "../rig/workers.ts"
import { freshStore, type StoreName } from "../stores.ts"

const [settling, watching, taskMillis] = [2000, 4000, 250]

const released = Effect.unsafeMakeLatch()
let started = 0

const execute = (_: unknown, { scope }: Reducer.Context) =>
  scope === "holder" ? Effect.runPromise(released.await) : (started++, setTimeout(taskMillis))

const definition = { name: "bench", reducers: { handler: { rateLimit: { key: "one", concurrency: 1 }, execute } } }

export const worker = async (place: Place) => {
  const { counts, store } = callsCounted(await freshStore(...place))
  await createSwarm({ ...definition, store }).startWorker()
  return {
    started: () => started,
    release: () => released.unsafeOpen(),
    watch: async () => {
      const before = { at: now(), calls: counts.calls, started }
      await setTimeout(watching)
      return { rate: ((counts.calls - before.calls) / (now() - before.at)) * 1000, started: started - before.started }
    }
  }
}

/** Lines tasks up behind a holder. It gives the function that counts calls while they stand, and then while the line moves. */
const lineOf = async (tasks: number, runs: number, storeName: StoreName, address: string) => {
  const { close, layer, permits, place } = await newPlace(storeName, address)
  const client = createClient({ ...definition, store: layer })
  const workers = await startWorkers<typeof worker>(import.meta.url, place)
  const enqueue = (scope: string, count: number) =>
    client.enqueue({ scope, tasks: times(count, (index) => ({ id: `t${index}`, reducer: "handler" as const })) })
  const total = async (field: "holders" | "waiters") =>
    sum((await Effect.runPromise(permits.keys())).map((use) => use[field]))
  await enqueue("holder", 1)
  await until(async () => (await total("holders")) === 1, "The key was not taken.")
  await inLanes(runs, 64, (index) => enqueue(`tenant ${index % 10}`, tasks / runs))
  const isLinedUp = async () => {
    assert.equal(sum(await workers.call("started")), 0, "The holder lost its permit, as it does if its worker stalls.")
    return (await total("waiters")) === tasks
  }
  await until(isLinedUp, "The tasks did not all line up.", 500)

  const watch = async (isMoving: boolean) => {
    const all = await workers.call("watch")
    assert.equal(sum(all.map((each) => each.started)) > 0, isMoving, "The line stood or moved when it should not.")
    return sum(all.map(({ rate }) => rate))
  }
  return async () => {
    await setTimeout(settling)
    const standing = await watch(false)
    await workers.call("release")
    const moving = await watch(true)
    await Promise.all([workers.kill(), client.close().then(close)])
    return { standing, moving }
  }
}

/** The workers' store calls a second while 10,000 tasks wait for one key, over those with 100, side by side. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const compare = async (shape: "Runs" | "Tasks") => {
    const line = (tasks: number) => lineOf(tasks, shape === "Runs" ? tasks : 10, store, address)
    const [watchFew, watchMany] = await Promise.all([line(100), line(sized(10_000))])
    const [few, many] = await Promise.all([watchFew(), watchMany()])
    return {
      [`waiting${shape}Calls`]: many.standing,
      [`waiting${shape}`]: many.standing / few.standing,
      [`moving${shape}`]: many.moving / few.moving
    }
  }
  return { ...(await compare("Runs")), ...(await compare("Tasks")) }
}
