import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"

type Wrap = (store: SwarmStore.SwarmStore) => Pick<SwarmStore.SwarmStore, "commit">

/**
 * Runs a program once for each of its commits, each time in a new world, with a store that crashes just after that
 * commit. `check` then gets the world. It gives the number of crashes.
 */
export const crashAtEveryCommit = async <World>(
  open: () => Promise<World>,
  run: (world: World, wrap: Wrap) => Promise<unknown>,
  check: (world: World) => Promise<void>
): Promise<number> => {
  for (let crashes = 0; ; crashes++) {
    const world = await open()
    let commits = 0
    const wrap: Wrap = (store) => ({
      commit: (...args) =>
        Effect.tap(store.commit(...args), () => (commits++ === crashes ? Effect.die(new Error("crash")) : Effect.void))
    })
    const [{ status }] = await Promise.allSettled([run(world, wrap)])
    await check(world)
    if (status === "fulfilled") return crashes
  }
}
