import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as Iterable from "effect/Iterable"
import type * as Scope from "effect/Scope"
import type { TimingOptions } from "../definition/Options.ts"
import { timingOf } from "../definition/Timing.ts"
import { keyOf } from "../domain/Run.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import { isDriverError } from "../scheduler/Job.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import { toTaskError } from "../values/Thrown.ts"
import * as Arguments from "./Arguments.ts"
import type { Swarm } from "./SwarmTypes.ts"

export interface WorkerOptions {
  /** The most runs that the worker drives at once. Defaults to 20. */
  readonly capacity?: number | undefined
}

/** Claims and drives the due runs of these definitions until the scope closes, and then drains them. */
export const work = Effect.fnUntraced(function* (
  definitions: ReadonlyArray<{ readonly options: TimingOptions; readonly swarm: Pick<Swarm, "claim" | "enlist"> }>,
  options: WorkerOptions | undefined
): Effect.fn.Return<void, InvalidInput, Scope.Scope> {
  const { capacity } = yield* Arguments.worker(options)
  if (definitions.length === 0) return yield* new InvalidInput({ message: "A worker needs at least one definition." })
  const swarms = definitions.map(({ swarm }) => swarm)
  for (const swarm of swarms)
    yield* Effect.catchIf(swarm.claim(0), (error) => error._tag !== "InvalidInput", Effect.die)
  const pollInterval = Math.min(...definitions.map((each) => timingOf(each.options).pollInterval))
  const following = yield* FiberMap.make<Driver, unknown, never>()
  /** The drivers that hold a place. */
  const placed = new Set<Driver>()
  const freed = Effect.unsafeMakeLatch()
  const waiting = () => [...placed].filter((driver) => driver.isWaiting())
  const room = () => capacity - placed.size + waiting().length
  let isFailing = false

  const follow = (driver: Driver) =>
    Effect.zipRight(driver.opened, driver.done).pipe(
      // The scheduler logs why a driver stopped, and leaves to its caller why one could not begin.
      Effect.tapError((error) =>
        isDriverError(error)
          ? Effect.void
          : Effect.annotateLogs(Effect.logWarning(error.message), { ...keyOf(driver.run) })
      ),
      Effect.exit,
      Effect.map(() => placed.delete(driver) && freed.unsafeOpen())
    )

  /** A run that only waits keeps its place until a due one needs it. */
  const claim = Effect.fnUntraced(
    function* (swarm: (typeof swarms)[number]) {
      const drivers = yield* swarm.claim(room())
      for (const driver of waiting().slice(0, Math.max(0, placed.size + drivers.length - capacity))) {
        placed.delete(driver)
        driver.leave("waiting")
      }
      for (const driver of drivers) placed.add(driver)
      for (const driver of drivers) yield* FiberMap.run(following, driver, Effect.interruptible(follow(driver)))
      isFailing = false
    },
    Effect.catchAllCause((cause) => {
      const warning = `The worker cannot claim runs, and keeps trying: ${toTaskError(Cause.squash(cause)).message}`
      return Effect.map(isFailing ? Effect.void : Effect.logWarning(warning), () => (isFailing = true))
    }),
    Effect.uninterruptible
  )

  const round = Effect.gen(function* () {
    freed.unsafeClose()
    for (const swarm of swarms) if (room() > 0) yield* claim(swarm)
    // Each definition gets its turn at being first.
    swarms.push(...swarms.splice(0, 1))
    // A full worker asks the store nothing, so it can look more often for runs that have begun to wait.
    yield* Effect.timeoutOption(freed.await, room() > 0 ? pollInterval : pollInterval / 5)
  })

  for (const swarm of swarms) yield* swarm.enlist(() => freed.unsafeOpen())
  const drain = Effect.sync(() => Iterable.forEach(following, ([driver]) => driver.leave("draining")))
  yield* Effect.addFinalizer(() => Effect.zipRight(drain, FiberMap.awaitEmpty(following)))
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(round)))
  // Ending the loop waits for a claim under way, and a slow store must not eat into the time to drain.
  yield* Effect.addFinalizer(() => drain)
})
