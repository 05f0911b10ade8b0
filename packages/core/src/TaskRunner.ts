import * as Effect from "effect/Effect"
import type { Host } from "./attempt/Host.ts"
import type * as Swarm from "./Swarm.ts"

export { layerLocal, TaskRunner } from "./attempt/TaskRunner.ts"
export type { Code, Slots } from "./attempt/TaskRunner.ts"
export type { Host }

/** A definition's code, for a runner that takes attempts from drivers elsewhere. */
export const host = <D extends Swarm.Any>(definition: D): Effect.Effect<Host, never, Effect.Effect.Context<D>> =>
  Effect.map(definition, (swarm: Swarm.Swarm) => swarm.host)
