import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import type { Reducer } from "@effect-swarm/core"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { copierOn } from "../copies.ts"
import { type Claim, claimsLogged } from "../counted.ts"
import { oneTask } from "../handler.ts"
import { type Figures, inLanes, median, now, sized, sum, until } from "../harness.ts"
import { completed } from "../rig/completed.ts"
import { varied } from "../rig/varied.ts"
import { newPlace, type Place, startWorkers } from "../rig/workers.ts"
import { freshStore, type StoreName } from "../stores.ts"

const backlog = sized(10_000)

/** Gives the time of its start. */
const execute = (_: unknown, { runId, scope }: Reducer.Context) =>
  scope === "quiet" ? now() : setTimeout(varied(runId, 500, 1500), now())

const definition = { name: "bench", reducers: { handler: { execute } } }

export const worker = async (place: Place) => {
  const { claims, store } = claimsLogged(await freshStore(...place))
  const { health } = await createSwarm({ ...definition, store }).startWorker()
  return { health, claims: () => claims }
}

/** What the workers claimed from the time that a run was stored, up to the claim that took it and the run's place in that. */
const waitOf = (logs: ReadonlyArray<ReadonlyArray<Claim>>, runId: string, storedAt: number) => {
  const placeIn = ({ runs }: Claim) => runs.findIndex((run) => run.runId === runId)
  const taking = logs.flat().find((claim) => placeIn(claim) >= 0)
  assert(taking, "No claim gave the quiet run.")
  const earlier = logs.map((claims) => claims.filter(({ sentAt }) => sentAt >= storedAt && sentAt < taking.sentAt))
  return {
    rounds: Math.max(...earlier.map(({ length }, index) => length + Number(logs[index]?.includes(taking)))),
    ahead: sum(earlier.flat().map(({ runs }) => runs.length)) + placeIn(taking)
  }
}

/** A quiet tenant's runs, one at a time, while another has every place and 10,000 runs due. */
export default async (storeName: StoreName, address: string): Promise<Figures> => {
  const { close, layer, place, store } = await newPlace(storeName, address)
  const client = createClient({ ...definition, store: layer })
  await client.enqueue({ ...oneTask, scope: "noisy" })
  const copy = await copierOn(store)
  const topUp = async () => {
    const due = await Effect.runPromise(store.dueRuns(["noisy"]))
    await inLanes(backlog - sum(due.map(({ count }) => count)), 64, () => copy())
  }
  await topUp()
  const workers = await startWorkers<typeof worker>(import.meta.url, place)
  const isFull = async () => (await workers.call("health")).every(({ capacity, runs }) => runs === capacity)
  await until(isFull, "The workers did not fill up.")

  const quiet = await inLanes(sized(60), 1, async () => {
    await Promise.all([topUp(), setTimeout(100)])
    const calledAt = now()
    const run = await client.enqueue({ ...oneTask, scope: "quiet" })
    const storedAt = now()
    const [startedAt] = await completed([run])
    return { runId: run.runId, storedAt, millis: Number(startedAt) - calledAt }
  })
  const logs = await workers.call("claims")
  await Promise.all([workers.kill(), client.close().then(close)])
  const waits = quiet.map(({ runId, storedAt }) => waitOf(logs, runId, storedAt))
  return {
    quietRounds: Math.max(...waits.map(({ rounds }) => rounds)),
    quietAhead: Math.max(...waits.map(({ ahead }) => ahead)),
    quietMillis: median(quiet.map(({ millis }) => millis))
  }
}
