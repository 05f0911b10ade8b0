import type * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import { refuse } from "../terminal/CommandError.ts"
import * as Flags from "./Flags.ts"

export const flags = {
  enqueue: Flags.toggle("enqueue", "Store the run for a worker, and exit."),
  priority: Flags.integer(
    "priority",
    "With --enqueue. Within a scope, the highest goes first. Defaults to 0.",
    -(2 ** 31),
    2 ** 31 - 1
  ),
  queue: Flags.text("queue", "KEY", "With --enqueue. The runs that have this key start in order."),
  queueConcurrency: Flags.count("queue-concurrency", "The most runs of that queue under way at once. Defaults to 1.")
}

/** The options for `enqueue`, or nothing if the run is to be driven here. */
export const read = Effect.fnUntraced(function* (input: Command.Command.ParseConfig<typeof flags> & Flags.Settings) {
  const { cluster, enqueue, port, priority, queue: key, queueConcurrency: concurrency, view } = input
  if (concurrency !== undefined && key === undefined)
    return yield* refuse("--queue-concurrency is for --queue. Add that.")
  if (!enqueue && (priority !== undefined || key !== undefined))
    return yield* refuse("--priority and --queue are for a run that a worker takes. Add --enqueue.")
  if (enqueue && (view || cluster || port !== undefined))
    return yield* refuse("--enqueue drives nothing, so it takes no --view, --port or --cluster.")
  return enqueue ? { priority, queue: key === undefined ? undefined : { key, concurrency } } : undefined
})
