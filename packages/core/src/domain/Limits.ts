const KiB = 1024
const MiB = 1024 * KiB

/** The fixed limits of every run. */
export const Limits = {
  tasks: 200_000,
  spawnDepth: 64,
  idLength: 1024,
  valueBytes: 16 * MiB,
  valueDepth: 256,
  graphBytes: 128 * MiB,
  noteBytes: 64 * KiB,
  callsInReply: 1000,
  /** Steps and waits in one task. */
  steps: 100_000,
  /** Values that wait in one run for a `receive`. */
  unreceived: 10_000,
  labels: 16,
  labelLength: 256,
  /** Faults that one rejection of a graph lists. */
  faults: 1000
} as const

/** What ends a job for which nobody set a limit. */
export const Bounds = { steps: 50, nestedCalls: 1000, modelSpawns: 1000 } as const

/** The live attempts of a run that has no `concurrency`, besides those of cohorts that have their own. */
export const defaultConcurrency = 5

/** The milliseconds that a handler which only waits stays in memory before it is parked. */
export const linger = 1000
