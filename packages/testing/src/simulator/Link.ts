// The way between one process and the stores: slow, and failing on cue.
import { type RunRef, StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type { Dice } from "./Dice.ts"
import type { Kernel, Process } from "./Kernel.ts"
import type { Recording } from "./Recording.ts"
import type { Fault, Scenario, troubles } from "./Scenario.ts"

export interface Link {
  readonly kernel: Kernel
  readonly process: Process
  readonly recording: Recording
  readonly scenario: Scenario
  readonly dice: Dice
  /** Until when each lasts. */
  readonly trouble: Partial<Record<(typeof troubles)[number], number>>
  /** Sets off the faults of the next commit, and gives those that strike inside it. */
  readonly onCommit: (run: RunRef) => ReadonlyArray<Fault["kind"]>
  readonly crash: () => void
}

export const unreachable = Effect.fail(
  new StoreError({ message: "The simulated store did not answer.", transient: true })
)

/** A socket's own timeout, which is many leases long. */
export const unanswered = Effect.delay(unreachable, 2500)

export const suffers = ({ kernel, trouble }: Link, kind: keyof Link["trouble"]): boolean =>
  kernel.now < (trouble[kind] ?? 0)

/** Gives the function that makes a call. `note` is told what the store did, whether or not the process hears of it. */
export const callerOf = (link: Link) => {
  const { dice, kernel, process, scenario } = link
  const die = Effect.sync(link.crash).pipe(Effect.zipRight(Effect.yieldNow()), Effect.zipRight(unreachable))
  const befalls = (kind: keyof Link["trouble"]) => suffers(link, kind) && dice.chance(0.3)

  return <A, E>(
    operation: Effect.Effect<A, E>,
    note?: (value: A) => void,
    faults: ReadonlyArray<Fault["kind"]> = [],
    latency = scenario.latency
  ): Effect.Effect<A, E | StoreError> => {
    const travel = Effect.suspend(() => {
      const delay = dice.between(0, latency)
      return delay > 0 ? Effect.sleep(delay) : Effect.void
    })
    return Effect.flatMap(travel, (): Effect.Effect<A, E | StoreError> => {
      if (faults.includes("crashBeforeCommit")) return die
      if (suffers(link, "outage") || befalls("flakyStore")) return unreachable
      if (befalls("silence")) return unanswered
      // No other fiber may come between the store's act and the note of it.
      process.atomic = true
      const done = process.skew === 0 ? operation : Effect.withClock(operation, kernel.clock)
      return Effect.flatMap(Effect.exit(done), (exit): Effect.Effect<A, E | StoreError> => {
        if (exit._tag === "Success") note?.(exit.value)
        process.atomic = false
        if (faults.includes("crashAfterCommit")) return die
        if (befalls("silence")) return unanswered
        const isLost = faults.includes("lostReply") || befalls("flakyStore")
        const reply: Effect.Effect<A, E | StoreError> = isLost ? unreachable : exit
        return Effect.zipRight(travel, reply)
      })
    })
  }
}
