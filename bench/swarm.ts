import assert from "node:assert/strict"
import { createSwarm } from "@effect-swarm/core/promise"
import { counted } from "./counted.ts"
import { times } from "./harness.ts"
import { concurrency, type OpenEngine, type Work } from "./speed.ts"
import { type Fresh, freshStore } from "./stores.ts"

export interface Task {
  readonly id: string
  readonly reducer: "work"
  readonly dependsOn: ReadonlyArray<string>
  /** The milliseconds to sleep. */
  readonly input?: number
  readonly cohort?: { readonly id: string; readonly concurrency: number }
}

export const task = (id: string, ...dependsOn: ReadonlyArray<string>): Task => ({ id, reducer: "work", dependsOn })

export const fanOf = (width: number): Array<Task> => {
  const middle = times(width, (n) => task(`t${n}`, "first"))
  return [task("first"), ...middle, { ...task("join"), dependsOn: middle.map(({ id }) => id) }]
}

export const chainOf = (prefix: string, length: number): Array<Task> =>
  times(length, (n) => task(`${prefix}${n}`, ...(n > 0 ? [`${prefix}${n - 1}`] : [])))

/** A swarm with the default settings, on a store that is open and migrated. */
export const swarmOn = async (store: Fresh["layer"], work: Work) => {
  const swarm = createSwarm({
    name: "bench",
    concurrency,
    store,
    reducers: { work: { execute: (_, { input }) => work(typeof input === "number" ? input : undefined) } }
  })
  await swarm.list()

  /** Runs a graph to its end, and gives the last task's output. */
  const finish = async (tasks: ReadonlyArray<Task>) => {
    const snapshot = await (await swarm.run({ scope: "bench", tasks })).result
    assert.equal(snapshot.run.counts.completed, tasks.length)
    return snapshot.tasks.at(-1)?.result?.output
  }
  return { swarm, finish }
}

export const open: OpenEngine = async (work, storeName, address) => {
  const fresh = await freshStore(storeName, address)
  const { counts, store } = counted(fresh)
  const { finish, swarm } = await swarmOn(store, work)
  const prepared = (tasks: ReadonlyArray<Task>) => () => finish(tasks)
  return {
    fan: (width) => prepared(fanOf(width)),
    chain: (length) => prepared(chainOf("t", length)),
    sleepers: (chains) =>
      prepared(
        chains.flatMap((sleeps, index) =>
          chainOf(`c${index}-`, sleeps.length).map((each, n) => ({ ...each, input: sleeps[n] ?? 0 }))
        )
      ),
    close: async () => {
      await swarm.close()
      return { commits: counts.commits, bytes: await fresh.bytes?.() }
    }
  }
}
