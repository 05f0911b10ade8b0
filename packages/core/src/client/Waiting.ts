import * as Effect from "effect/Effect"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { AwaitsOwnRun, type InvalidInput, type WaitError } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { worksFor } from "../runtime/CurrentRun.ts"
import { ensureOpen, Owner } from "../scheduler/Owner.ts"
import { type Driver, Scheduler } from "../scheduler/Scheduler.ts"
import { Bodies } from "../services/Bodies.ts"
import * as Events from "../services/Events.ts"
import { follow } from "../services/Followers.ts"
import { isAtRest } from "../services/Heads.ts"
import { Journal } from "../services/Journal.ts"
import { foldToRead, snapshotOf } from "./Snapshots.ts"

/** The driver that a caller started, if any. One that stands by gets it only later. */
export type OwnDriver = Effect.Effect<Driver | undefined, WaitError | InvalidInput>

export const driverOf = (run: RunRef) => Effect.flatMap(Scheduler, (scheduler) => scheduler.driverOf(run))

/** Follows a run until the scope closes. `changed` waits until it may have changed since `sequence`, or the layer closes. */
export const following = Effect.fnUntraced(function* (run: RunRef) {
  const [follower, scope] = [yield* follow(run), yield* Effect.scope]
  const { changes, journal } = follower
  const wakeAtClose = Effect.interruptible(Effect.map((yield* Owner).closed, changes.notify))
  const elsewhere = Effect.zipRight(yield* Effect.once(Effect.forkIn(wakeAtClose, scope)), follower.changed(run))
  const changed = (sequence: number) =>
    Effect.flatMap(driverOf(run), (driver) => (driver ? changes.during(driver.after(sequence)) : elsewhere))
  return { ...follower, changed, head: Effect.provideService(Events.headOf(run), Journal, journal) }
})

const lookUntil = Effect.fnUntraced(function* <A, E, R>(
  run: RunRef,
  follower: Effect.Effect.Success<ReturnType<typeof following>>,
  look: (head: RunHead) => Effect.Effect<A | undefined, E, R>
) {
  while (true) {
    yield* ensureOpen(run)
    const head = yield* follower.head
    const found = yield* look(head)
    if (found !== undefined) return found
    yield* follower.changed(head.sequence)
  }
})

/** Looks at the run as it is now, and again whenever it may have changed, until `look` gives something. */
export const until = <A, E, R>(run: RunRef, look: (head: RunHead) => Effect.Effect<A | undefined, E, R>) =>
  Effect.scoped(
    Effect.flatMap(following(run), (follower) => {
      follower.refresh()
      return lookUntil(run, follower, look)
    })
  )

export const endOf = (driver: Driver | undefined): Driver["done"] => driver?.ended ?? Effect.succeed(undefined)

/** The fold that a driver leaves, if its run is then at rest. */
const leftBy = (driver: Driver | undefined) =>
  Effect.map(endOf(driver), (fold) => (fold?.state.control.status === "running" ? undefined : fold))

/** What any number of callers may wait for, so all that it reads is shared. */
const sharedResult = Effect.fnUntraced(function* (run: RunRef) {
  const [follower, { definition }] = [yield* following(run), yield* Owner]
  const look = Effect.fnUntraced(function* (head: RunHead) {
    if (isAtRest(head)) return yield* snapshotOf(yield* foldToRead(head))
    const driver = yield* driverOf(run)
    const left = driver && (yield* follower.changes.during(leftBy(driver)))
    const { readWithin: read } = new Bodies(follower.journal, run)
    return left && (yield* snapshotOf({ key: run, state: left.state, read, definition }))
  })
  const changed = (sequence: number) => Effect.zipRight(follower.changed(sequence), follower.gather)
  return yield* Effect.provideService(lookUntil(run, { ...follower, changed }, look), Journal, follower.journal)
}, Effect.scoped)

/** The run once it has finished or is suspended. `own` is the driver that the caller started, whose failure is the caller's. */
export const resultOf = Effect.fnUntraced(function* (run: RunRef, own: OwnDriver) {
  if (yield* worksFor(run.uid)) return yield* new AwaitsOwnRun(keyOf(run))
  const { definition, isClosed } = yield* Owner
  const left = yield* Effect.flatMap(own, leftBy)
  // A suspension is not final: the run may have been resumed since.
  const isLatest =
    left &&
    (isFinished(left.state.control.status) ||
      isClosed() ||
      (yield* Events.headOf(run)).sequence === left.state.sequence)
  return yield* isLatest ? snapshotOf({ key: run, ...left, definition }) : sharedResult(run)
})
