import * as Effect from "effect/Effect"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { AwaitsOwnRun, type InvalidInput, type WaitError } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { worksFor } from "../runtime/CurrentRun.ts"
import { ensureOpen, Owner } from "../scheduler/Owner.ts"
import { type Driver, Scheduler } from "../scheduler/Scheduler.ts"
import { changesOf } from "../services/Changes.ts"
import * as Events from "../services/Events.ts"
import { isAtRest } from "../services/Heads.ts"
import type { Services } from "./Services.ts"
import { foldAt, type Folded } from "./Snapshots.ts"

/** The driver that a caller started, if any. One that stands by gets it only later. */
export type OwnDriver = Effect.Effect<Driver | undefined, WaitError | InvalidInput>

export const driverOf = (run: RunRef) => Effect.flatMap(Scheduler, (scheduler) => scheduler.driverOf(run))

/** Gives a function that waits until the run may have changed since `sequence`, or the layer closes. */
export const changes = Effect.fnUntraced(function* (run: RunRef) {
  const elsewhere = yield* changesOf(run, "commit", (yield* Owner).closed)
  return (sequence: number) => Effect.flatMap(driverOf(run), (driver) => driver?.after(sequence) ?? elsewhere)
})

/** Looks at the run again whenever it may have changed, until `look` gives something. */
export const until = Effect.fnUntraced(function* <A, E, R>(
  run: RunRef,
  look: (head: RunHead) => Effect.Effect<A | undefined, E, R>
) {
  const changed = yield* changes(run)
  while (true) {
    yield* ensureOpen(run)
    const head = yield* Events.headOf(run)
    const found = yield* look(head)
    if (found !== undefined) return found
    yield* changed(head.sequence)
  }
}, Effect.scoped)

export const endOf = (driver: Driver | undefined): Driver["done"] => driver?.done ?? Effect.succeed(undefined)

/** The run once it has finished or is suspended. `own` is the driver that the caller started, whose failure is the caller's. */
export const atRest = Effect.fnUntraced(function* (run: RunRef, own: OwnDriver) {
  if (yield* worksFor(run.uid)) return yield* new AwaitsOwnRun(keyOf(run))
  const { definition, isClosed } = yield* Owner
  const leftBy = (driver: Driver | undefined) =>
    Effect.map(endOf(driver), (fold): Folded | undefined =>
      fold && fold.state.control.status !== "running" ? { key: run, ...fold, definition } : undefined
    )
  const left = yield* Effect.flatMap(own, leftBy)
  if (left && (isFinished(left.state.control.status) || isClosed())) return left
  // A suspension is not final: the run may have been resumed since.
  if (left && (yield* Events.headOf(run)).sequence === left.state.sequence) return left
  return yield* until(run, (head): Effect.Effect<Folded | undefined, WaitError, Services> =>
    isAtRest(head) ? foldAt(head) : Effect.flatMap(driverOf(run), leftBy)
  )
})
