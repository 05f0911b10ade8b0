import { holdOn } from "@effect-swarm/core/internal"
import type { SwarmOrColony } from "@effect-swarm/core/promise"
import * as Effect from "effect/Effect"
import { checkRunner, type RunnerOptions } from "./Options.ts"
import { serve } from "./runner/Server.ts"

export interface Runner {
  /** Drains the runner and leaves the cluster. The swarms stay open. */
  readonly close: () => Promise<void>
}

/**
 * Joins the cluster, and runs the attempts that drivers place here for these swarms and colonies of the Promise API.
 * It drains and stops when any of them is closed.
 */
export const startRunner = (
  hosted: SwarmOrColony | ReadonlyArray<SwarmOrColony>,
  options: RunnerOptions
): Promise<Runner> =>
  holdOn(hosted, { own: "startRunner", withEffect: "Cluster.runner" }, (all) => {
    const hosts = all.map(({ swarm }) => swarm.host)
    return Effect.flatMap(checkRunner(options), (settings) => Effect.as(serve(hosts, settings), {}))
  })
