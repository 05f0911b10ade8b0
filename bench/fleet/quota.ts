import assert from "node:assert/strict"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import { Models } from "@effect-swarm/models"
import { type Figures, inLanes, sized, sum, times, until } from "../harness.ts"
import { completed } from "../rig/completed.ts"
import type { Quota } from "../rig/provider.ts"
import { varied } from "../rig/varied.ts"
import { newPlace, type Place, startWorkers } from "../rig/workers.ts"
import { freshStore, type StoreName } from "../stores.ts"

const calls = sized(2000)
const maxOutputTokens = 1024

const definition = { name: "bench", agents: { clerk: { instructions: "Summarise the customer's orders." } } }

const promptOf = (index: number) =>
  times(varied(`prompt ${index}`, 5, 30), (line) => {
    const [order, days] = [varied(`order ${index} ${line}`, 1, 99_999), varied(`days ${index} ${line}`, 2, 30)]
    return `Order ${order} left the warehouse ${days} days late, and the customer has asked whether the carrier will refund the cost of delivery.`
  }).join("\n")

const script = (serial: number) => {
  const tokens = varied(`reply ${serial}`, 50, 500)
  return { tokens, millis: sized(300 + 4 * tokens) }
}

export const worker = async (place: Place, origin: string, rateLimit: Quota) => {
  const estimates: Array<number> = []
  const swarm = createSwarm({
    ...definition,
    store: (await freshStore(...place)).layer,
    model: Models.make("openai-compatible:bench", {
      baseURL: `${origin}/v1`,
      apiKey: "bench",
      maxOutputTokens,
      rateLimit
    }),
    onEvent: (event) => event.type === "model.called" && estimates.push(event.estimate.tokens)
  })
  await swarm.list()
  return { start: () => swarm.startWorker(), estimates: () => estimates }
}

/** Makes the calls under a `rateLimit` that is the provider's quota. */
const against = async (quota: Quota, storeName: StoreName, address: string) => {
  // The workers have no use for its tokenizer.
  const { admitted, counts, origin } = await (await import("../rig/provider.ts")).listen(quota, script)
  const { close, layer, place } = await newPlace(storeName, address)
  const client = createClient({ ...definition, store: layer })
  const enqueue = (index: number) =>
    client.enqueue({ scope: `tenant ${index % 10}`, tasks: [{ id: "t", agent: "clerk", prompt: promptOf(index) }] })
  const [workers, runs] = await Promise.all([
    startWorkers<typeof worker>(import.meta.url, place, origin, quota),
    inLanes(calls, 64, enqueue)
  ])
  await workers.call("start")
  await until(() => counts.answered >= calls, "The calls were not all made.")
  await completed(runs)
  assert.equal(admitted.length, calls)
  const estimates = (await workers.call("estimates")).flat()
  await Promise.all([workers.kill(), client.close().then(close)])

  // The last call's share of the quota comes after its arrival.
  const windows = ((admitted.at(-1)?.at ?? NaN) - (admitted[0]?.at ?? NaN)) / quota.per
  const used = admitted.map(({ tokens }) => tokens)
  return {
    refused: counts.refused,
    requests: (100 * (calls - 1)) / windows / quota.requests,
    tokens: (100 * sum(used.slice(0, -1))) / windows / quota.tokens,
    estimate: sum(estimates) / estimates.length / (sum(used) / calls)
  }
}

/** 2,000 calls where requests a minute bind, and beside them as many where tokens do, each with a fleet of its own. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const under = (requests: number, tokens: number) =>
    against({ requests: sized(requests), tokens: sized(tokens), per: sized(60_000) }, store, address)
  const [byRequests, byTokens] = await Promise.all([under(1000, 1_000_000), under(1250, 800_000)])
  return {
    requestsRefused: byRequests.refused,
    requestsUsed: byRequests.requests,
    tokensRefused: byTokens.refused,
    tokensUsed: byTokens.tokens,
    tokensEstimate: byTokens.estimate
  }
}
