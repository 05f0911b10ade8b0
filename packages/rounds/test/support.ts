import { MemoryStore } from "@effect-swarm/core"
import { Effect } from "effect"
import { key, worldOn } from "../../core/test/support.ts"

export const open = worldOn(() => MemoryStore.layer)

/** Runs the tasks once for each commit, crashing just after that commit, and checks each run once it has resumed. */
export const crashAtEveryCommit = async (options, tasks, check) => {
  for (let limit = 1, crashed = true; crashed; limit++) {
    const world = await open()
    let commits = 0
    const wrap = (store) => ({
      commit: (...args) =>
        Effect.tap(store.commit(...args), () => (++commits === limit ? Effect.die(new Error("crash")) : Effect.void))
    })
    crashed = await world
      .swarm({ ...options, wrap })
      .finish(tasks)
      .then(
        () => false,
        () => true
      )
    const second = world.swarm(options)
    await check(second, await (await second.resume(key)).result)
  }
}
