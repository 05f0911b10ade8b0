import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { Swarm, SwarmStore } from "@effect-swarm/core"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { oneTask } from "../handler.ts"
import { type Figures, inLanes, sized, sum, timed, times } from "../harness.ts"
import { opened } from "../opened.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"

const minute = 60_000
const age = sized(100_000)
const { runPromise } = Effect

const Ticking = Swarm.define({ name: "bench", reducers: { handler: { execute: (_, { scheduledAt }) => scheduledAt } } })

/** A store with one schedule, on a clock that stands still between ticks. It is in the past, so the store finds each due. */
const open = async (storeName: StoreName, address: string, name: string) => {
  const { close, store } = await opened(await freshStore(storeName, address, name))
  let now = Date.UTC(2020, 0)
  const clock = Layer.setClock(Object.assign(Clock.make(), { unsafeCurrentTimeMillis: () => now }))
  // A layer goes by its store's time, so the store has to tell the same.
  const layer = Layer.succeed(SwarmStore.SwarmStore, { ...store, now: Effect.sync(() => now) })
  const runtime = ManagedRuntime.make(Layer.provideMerge(Ticking.layer, Layer.merge(layer, clock)))
  const swarm = await runtime.runPromise(Ticking)
  const key = { scope: oneTask.scope, scheduleId: "minutely" }
  const driveNext = Effect.flatMap(swarm.claim(1), ([driver]) => driver?.done ?? Effect.dieMessage("Nothing was due."))

  /** Gives the time that it took to fire the next tick, drive its run and take that run's outcome. */
  const tick = async () => {
    now = (await runtime.runPromise(swarm.getSchedule(key))).nextAt ?? NaN
    const millis = await timed(() => runtime.runPromise(Effect.repeatN(driveNext, 2)))
    const { last } = await runtime.runPromise(swarm.getSchedule(key))
    assert(last?.status === "completed")
    const { result } = await runtime.runPromise(swarm.getTask({ scope: key.scope, runId: last.runId }, "t"))
    assert.equal(result?.output, now)
    return millis
  }
  return {
    store,
    schedule: () => runtime.runPromise(swarm.schedule({ ...oneTask, ...key, cron: "* * * * *" })),
    unschedule: () => runtime.runPromise(swarm.unschedule(key)),
    ticks: (count: number) => inLanes(count, 1, tick),
    close: () => runtime.dispose().then(close)
  }
}

/** The same text, with every time in it that many ticks later. */
const later = (text: string, ticks: number) =>
  text
    .replaceAll(/(?<=:)\d{13}\b/g, (millis) => `${Number(millis) + ticks * minute}`)
    .replaceAll(/(?<=@)[^"]+/g, (date) => new Date(Date.parse(date) + ticks * minute).toISOString())

/** Makes a schedule of 100,000 ticks. After the first ten, their events are copies of the tenth's. */
export const fill = async (storeName: StoreName, address: string) => {
  const name = freshName()
  const { close, schedule, store, ticks } = await open(storeName, address, name)
  const eventsOfTick = async () => {
    const [before] = await runPromise(store.list({ kind: "schedule", limit: 1 }))
    assert(before)
    await ticks(1)
    return runPromise(store.events(before, before.sequence, 100))
  }
  const copy = (events: ReadonlyArray<string>, count: number) => events.map((text) => later(text, count))
  const { nextAt: first = NaN } = await schedule()
  await ticks(9)
  const tenth = await eventsOfTick()

  const [run] = await runPromise(store.list({ kind: "schedule", limit: 1 }))
  assert(run?.wakeAt === first + 10 * minute)
  const token = randomUUID()
  await runPromise(store.acquire(run, { token, ttl: minute }))
  const copies = age - 10
  for (let done = 0, end = 0; done < copies; done = end) {
    end = Math.min(done + 5000, copies)
    const events = times(end - done, (index) => copy(tenth, done + index + 1)).flatMap((texts) =>
      texts.map((data) => ({ data }))
    )
    const moved = { updatedAt: run.updatedAt + end * minute, wakeAt: run.wakeAt + end * minute }
    const head = { ...run, ...moved, summary: later(run.summary, end) }
    const after = run.sequence + done * tenth.length
    await runPromise(
      store.commit(run, { token, after, events, head, consumed: [], progress: true, release: end === copies })
    )
  }
  // This tick's driver folds them all, and takes the checkpoint that a schedule of this age has.
  assert.deepEqual(await eventsOfTick(), copy(tenth, copies + 1), "A real tick differs from a copy.")
  await close()
  return { name }
}

/** The mean tick of a schedule that has had 100,000, over that of the sixth to the fifteenth of new ones. */
export default async ({ name }: { name: string }, store: StoreName, address: string): Promise<Figures> => {
  const [old, young] = [await open(store, address, name), await open(store, address, freshName())]
  const round = async () => {
    await young.schedule()
    const early = (await young.ticks(15)).slice(5)
    await young.unschedule()
    return { early, late: await old.ticks(10) }
  }
  // The first only warms the code up.
  const rounds = (await inLanes(1 + sized(5), 1, round)).slice(1)
  await Promise.all([old.close(), young.close()])
  const mean = (values: ReadonlyArray<number>) => sum(values) / values.length
  const tickMillis = mean(rounds.flatMap(({ late }) => late))
  return { tickMillis, tick: tickMillis / mean(rounds.flatMap(({ early }) => early)) }
}
