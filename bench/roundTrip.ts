import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { Redis } from "ioredis"
import { Client } from "pg"
import { inLanes, median, sized, timed } from "./harness.ts"
import type { StoreName } from "./stores.ts"

export const laps = sized(100)

/** Before each write, so that it meets an idle server and an idle reader. */
export const pause = 10

/** The median time from each departure to its arrival. */
export const medianDelay = (departures: ReadonlyArray<number>, arrivals: ReadonlyArray<number>): number => {
  assert.deepEqual([departures.length, arrivals.length], [laps, laps])
  return median(arrivals.map((arrival, index) => arrival - (departures[index] ?? NaN)))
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

/** The median time of the driver's plainest write, beside the store with this name. */
export const bareRoundTrip = async (store: StoreName, address: string, name: string): Promise<number> => {
  const { close, write } = await bareClient(store, address, name)
  const trips = await inLanes(laps, 1, () => setTimeout(pause).then(() => timed(write)))
  await close()
  return median(trips)
}
