import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { isFinished, keyOf, type RunKey, type RunRef } from "../domain/Run.ts"

import { atRest, currentHead, events, type OwnDriver } from "./Waiting.ts"
import type { Scheduler } from "../scheduler/Scheduler.ts"
import { drain, send, type Sending } from "./Delivery.ts"
import { snapshotOf } from "./Snapshots.ts"
import { type Program, standBy } from "./Takeover.ts"
import { persist } from "../services/Outages.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import * as Arguments from "./Arguments.ts"
import type { Handle, RequestOptions } from "./Types.ts"

/** A layer's drivers, and its definition if it has one. */
export interface Engine {
  readonly scheduler: Scheduler
  readonly program: Program | undefined
}

export const lookUp = ({ scheduler }: Engine, given: RunKey) =>
  Effect.flatMap(Arguments.key(given), (key) => persist(scheduler.timing, scheduler.store.head(key)))

/** Cancelling starts nothing, so it needs no bindings. */
export const cancel = Effect.fnUntraced(function* (
  { scheduler }: Engine,
  head: RunHead,
  sender: RequestOptions,
  sending: Omit<Sending, "program">
) {
  const [took, { status }] = yield* Effect.timed(
    send(scheduler, head, Arguments.signed({ _tag: "Cancel" }, sender), { ...sending, program: undefined })
  )
  if (status === "queued") return { status }
  const isOver = (latest: RunHead) => isFinished(latest.status)
  // If the run's driver dies before its attempts have stopped, this process finishes the cancellation.
  const finished = Effect.flatMap(
    standBy(scheduler, head, undefined, isOver),
    (driver) => driver?.done ?? Effect.succeed(undefined)
  )
  yield* Effect.timeoutOption(finished, Duration.subtract(sending.wait, took))
  return { status }
})

/**
 * `own` gives the driver that was started for this handle, if one is, and its failure is then the handle's. The
 * definition's signature types the entries, which are decoded by its Schemas.
 */
export const handleOf = (engine: Engine, run: RunRef, own: OwnDriver = Effect.succeed(undefined)): Handle<any> => {
  const { program, scheduler } = engine
  return {
    ...keyOf(run),
    result: Effect.flatMap(atRest(scheduler, program?.bench, run, own), (view) =>
      persist(
        scheduler.timing,
        Effect.suspend(() => snapshotOf(view))
      )
    ),
    events: (options) =>
      Stream.unwrap(Effect.map(Arguments.events(options), (checked) => events(scheduler, run, checked, own))),
    cancel: () =>
      Effect.asVoid(
        Effect.flatMap(currentHead(scheduler, run), (head) => cancel(engine, head, {}, { wait: Infinity }))
      ),
    drain: () => drain(scheduler, run)
  }
}
