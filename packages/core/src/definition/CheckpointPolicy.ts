import * as Context from "effect/Context"

/** When a driver takes a checkpoint, and how it cuts one up. Only tests and the simulator change it. */
export class CheckpointPolicy extends Context.Reference<CheckpointPolicy>()("@effect-swarm/core/CheckpointPolicy", {
  defaultValue: () => ({
    /** A run with fewer has no checkpoint, and nobody looks for one. */
    events: 1000,
    /** The least time between two, while the run is driven. */
    millis: 3000,
    pageLength: 32 * 1024
  })
}) {}
