import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import type { Reducer } from "@effect-swarm/core"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { allParked, oneTask } from "../handler.ts"
import { type Figures, isolated, now, times } from "../harness.ts"
import { bareRoundTrip, laps, medianDelay, pause } from "../roundTrip.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"

const { scope } = oneTask
const lingerer = { scope, runId: "lingerer" }

const begun = new Set<string>()

/** Takes `input` values, and gives each with the time of its arrival. */
const execute = async (_: unknown, { input, receive, runId }: Reducer.Context) => {
  const wasParked = begun.has(runId)
  begun.add(runId)
  const received: Array<{ readonly value: unknown; readonly at: number }> = []
  while (received.length < Number(input))
    received.push({ value: await receive(`value ${received.length}`, { topic: "value" }), at: now() })
  return { received, wasParked }
}

const optionsOn = async (store: StoreName, address: string, name: string) => ({
  name: "bench",
  store: (await freshStore(store, address, name)).layer,
  pollInterval: "1 minute" as const,
  reducers: { handler: { execute } }
})

/** A worker, until the last run has ended. */
export const work = async (store: StoreName, address: string, name: string) => {
  const ended = Effect.unsafeMakeLatch()
  const swarm = createSwarm({
    ...(await optionsOn(store, address, name)),
    onEvent: ({ type }, { runId }) => type === "run.settled" && runId === lingerer.runId && ended.unsafeOpen()
  })
  await swarm.startWorker({ capacity: laps })
  await Effect.runPromise(ended.await)
  await swarm.close()
  return {}
}

/** From `send` on a client to the handler going on in a worker's process, against the driver's plainest write. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const name = freshName()
  const client = createClient(await optionsOn(store, address, name))
  const enqueue = (runId: string, input: number) =>
    client.enqueue({ scope, runId, tasks: [{ ...oneTask.tasks[0], input }] })
  type Run = Awaited<ReturnType<typeof enqueue>>

  /** Sends a value to each of these, one at a time. */
  const delayTo = async (runs: ReadonlyArray<Run>) => {
    const departures: Array<number> = []
    for (const [value, { runId }] of runs.entries()) {
      await setTimeout(2 * pause)
      departures.push(now())
      await client.send({ scope, runId }, "value", value, { requestId: `${value}` })
    }
    const tasks = (await Promise.all([...new Set(runs)].map(({ finished }) => finished))).flatMap((run) => run.tasks)
    const received = tasks.flatMap(({ result }) => result?.output.received ?? [])
    assert.deepEqual(
      received.map(({ value }) => value),
      [...runs.keys()]
    )
    const arrivals = received.map(({ at }) => at)
    const wakes = tasks.filter(({ result }) => result?.output.wasParked).length
    return { millis: medianDelay(departures, arrivals), wakes }
  }

  const parkedRuns = await Promise.all(times(laps, (index) => enqueue(`${index}`, 1)))
  const measure = async () => {
    await allParked(client.list, "suspended")
    const parked = await delayTo(parkedRuns)
    const run = await enqueue(lingerer.runId, laps)
    const lingering = await delayTo(times(laps, () => run))
    assert.deepEqual([parked.wakes, lingering.wakes], [laps, 0], "The wrong handlers were parked.")
    return { parkedMillis: parked.millis, lingeringMillis: lingering.millis }
  }
  const [delays] = await Promise.all([measure(), isolated(import.meta.url, "work", store, address, name)])
  await client.close()
  const trip = await bareRoundTrip(store, address, name)
  return { ...delays, parked: delays.parkedMillis / trip, lingering: delays.lingeringMillis / trip }
}
