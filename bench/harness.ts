import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { SwarmStore } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Fresh } from "./stores.ts"

export interface Task {
  readonly id: string
  readonly reducer: "work"
  readonly dependsOn: ReadonlyArray<string>
  /** The milliseconds to sleep. */
  readonly input?: number
}

export const task = (id: string, ...dependsOn: ReadonlyArray<string>): Task => ({ id, reducer: "work", dependsOn })

export const times = <A>(length: number, make: (index: number) => A): Array<A> =>
  Array.from({ length }, (_, index) => make(index))

export const timed = async (work: () => Promise<unknown>): Promise<number> => {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export const median = (values: ReadonlyArray<number>): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN

/** The store, with a count of its writes. */
export const counted = (fresh: Fresh) => {
  const counts = { commits: 0, bytes: 0 }
  const count = (events: ReadonlyArray<SwarmStore.StoredEvent>) => {
    counts.commits++
    for (const { body = "", data } of events) counts.bytes += data.length + body.length
  }
  const store = Layer.map(fresh.layer, (services) => {
    const inner = Context.get(services, SwarmStore.SwarmStore)
    return Context.make(SwarmStore.SwarmStore, {
      ...inner,
      create: (creation) => Effect.tap(inner.create(creation), () => count(creation.events)),
      commit: (run, commit) => Effect.tap(inner.commit(run, commit), () => count(commit.events))
    })
  })
  return { store, counts }
}

/** A swarm with the default settings.  */
export const open = async (fresh: Fresh) => {
  const { counts: writes, store } = counted(fresh)
  const counts = Object.assign(writes, { executed: 0 })
  const swarm = createSwarm({
    name: "bench",
    concurrency: 64,
    store,

    reducers: {
      work: {
        execute: (_, { input }) => {
          counts.executed++
          return typeof input === "number" ? setTimeout(input, { ok: true }) : { ok: true }
        }
      }
    }
  })
  // Opens and migrates the store, which is no part of any measurement.
  await swarm.list()

  /** Runs a graph to its end, and checks the result. */
  const finish = async (tasks: ReadonlyArray<Task>) => {
    const snapshot = await (await swarm.run({ scope: "bench", tasks })).result
    assert.equal(snapshot.run.counts.completed, tasks.length)
    assert.deepEqual(snapshot.tasks.at(-1)?.result, { output: { ok: true } })
  }
  return { swarm, counts, finish }
}
