import * as Context from "effect/Context"
import { millis } from "../domain/Time.ts"
import type { TimingOptions } from "./Options.ts"

export const timingOf = (options: TimingOptions) => ({
  leaseTtl: millis(options.leaseTtl ?? 10_000),
  pollInterval: millis(options.pollInterval ?? 500),
  drainGrace: millis(options.drainGrace ?? 5000),
  abortGrace: millis(options.abortGrace ?? 2000)
})

/** The timing options, in milliseconds, of the layer that a call is made for. */
export class Timing extends Context.Reference<Timing>()("@effect-swarm/core/Timing", {
  defaultValue: () => timingOf({})
}) {}
