import { PermitStore, SwarmStore } from "@effect-swarm/core"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { Fresh } from "./stores.ts"

/** Opens a store, for direct calls beside those of a swarm on `layer`. */
export const opened = async (fresh: Fresh) => {
  const runtime = ManagedRuntime.make(fresh.layer)
  const store = await runtime.runPromise(SwarmStore.SwarmStore)
  const permits = await runtime.runPromise(PermitStore.PermitStore)
  const layer = Layer.merge(
    Layer.succeed(SwarmStore.SwarmStore, store),
    Layer.succeed(PermitStore.PermitStore, permits)
  )
  return { store, permits, layer, close: () => runtime.dispose() }
}
