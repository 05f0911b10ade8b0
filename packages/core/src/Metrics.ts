import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { makeRuns } from "./client/Client.ts"
import * as Published from "./client/Metrics.ts"
import type { InvalidInput } from "./domain/RunErrors.ts"
import type { SwarmStore } from "./ports/SwarmStore.ts"

export type { MetricsOptions as Options } from "./client/Metrics.ts"

/** Keeps the store's `status` as gauges, for as long as the layer is open. They are the whole fleet's, so one process is enough. */
export const layer = (options?: Published.MetricsOptions): Layer.Layer<never, InvalidInput, SwarmStore> =>
  Layer.scopedDiscard(Effect.flatMap(makeRuns({}), (runs) => Published.publish(runs, options)))

/** Every Effect metric of this process, in Prometheus's text format. It makes no store call. */
export const prometheus: Effect.Effect<string> = Effect.sync(Published.prometheus)
