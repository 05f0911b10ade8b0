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
import { elapsedOn } from "../services/Timeouts.ts"
import { toTaskError } from "../values/Thrown.ts"
import * as Arguments from "./Arguments.ts"
import { Places } from "./Places.ts"
import { Suspects } from "./Suspects.ts"
import type { Swarm } from "./SwarmTypes.ts"

export interface WorkerOptions {
  /** The most runs that the worker drives at once. Defaults to 20. */
  readonly capacity?: number | undefined
  /** The most of those that are of one scope. Unset, a scope may have all the places that others leave. */
  readonly perScope?: number | undefined
}

export interface Health {
  /** It is `failing` while its latest round with the store failed, or the next is overdue. */
  readonly status: "ok" | "failing" | "draining"
  readonly problem?: string
  readonly capacity: number
  /** Those that have a place. */
  readonly runs: number
}

export interface Worker {
  /** It asks the store nothing. */
  readonly health: Effect.Effect<Health>
}

/** One definition's part in a worker. */
interface Source {
  readonly swarm: Pick<Swarm, "claim" | "enlist">
  /** The scopes of the run and of the schedule that it was given last. */
  readonly after: { runs?: string | undefined; schedules?: string | undefined }
  /** When it is next to ask for schedules. */
  pollsAt: number
  /** Why its last claim failed. */
  problem?: string | undefined
}

const schedulesAtOnce = 50

/** Claims and drives the due runs of these definitions until the scope closes, and then drains them. */
export const work = Effect.fnUntraced(function* (
  definitions: ReadonlyArray<{ readonly options: TimingOptions; readonly swarm: Source["swarm"] }>,
  options: WorkerOptions | undefined
): Effect.fn.Return<Worker, InvalidInput, Scope.Scope> {
  const { capacity, perScope } = yield* Arguments.worker(options)
  if (definitions.length === 0) return yield* new InvalidInput({ message: "A worker needs at least one definition." })
  const sources = definitions.map(({ swarm }): Source => ({ swarm, after: {}, pollsAt: 0 }))
  for (const { swarm } of sources)
    yield* Effect.catchIf(swarm.claim(0), (error) => error._tag !== "InvalidInput", Effect.die)
  const timings = definitions.map((each) => timingOf(each.options))
  const pollInterval = Math.min(...timings.map((timing) => timing.pollInterval))
  const overdueAfter = pollInterval + Math.max(1000, ...timings.map(({ leaseTtl }) => leaseTtl))
  const clock = yield* Effect.clock
  const elapsed = () => elapsedOn(clock)
  const following = yield* FiberMap.make<Driver, unknown, never>()
  const freed = Effect.unsafeMakeLatch()
  const [places, ticking] = [new Places(capacity, perScope), new Places(schedulesAtOnce)]
  const suspects = new Suspects(
    clock,
    () => Array.from(following, ([driver]) => driver),
    () => freed.unsafeOpen()
  )
  let [roundAt, isDraining] = [elapsed(), false]

  const follow = (driver: Driver) =>
    Effect.zipRight(driver.opened, driver.done).pipe(
      // The scheduler logs why a driver stopped, and leaves to its caller why one could not begin.
      Effect.tapError((error) =>
        isDriverError(error)
          ? Effect.void
          : Effect.annotateLogs(Effect.logWarning(error.message), { ...keyOf(driver.run) })
      ),
      Effect.exit,
      Effect.map(() => (driver.isSchedule ? ticking : places).drivers.delete(driver) && freed.unsafeOpen())
    )

  const claim = Effect.fnUntraced(
    function* (source: Source) {
      const { limit: room, ...shares } = places.vacancies()
      const limit = suspects.isOnTrial ? 0 : room
      const { after, pollsAt, swarm } = source
      const schedules = elapsed() >= pollsAt ? { ...ticking.vacancies(), turn: { after: after.schedules } } : undefined
      if (limit === 0 && !schedules) return
      // A little early, or the round that the poll's timer starts could miss it.
      if (schedules) source.pollsAt = elapsed() + pollInterval * 0.9
      const turn = { ...shares, after: after.runs, suspects: suspects.policy }
      const drivers = yield* swarm.claim(limit, { turn, schedules, trialOf: suspects.trialOf })
      if (drivers.filter(({ isSchedule }) => isSchedule).length === schedules?.limit) source.pollsAt = 0
      for (const driver of drivers) {
        ;(driver.isSchedule ? ticking : places).add(driver)
        after[driver.isSchedule ? "schedules" : "runs"] = driver.run.scope
        yield* FiberMap.run(following, driver, Effect.interruptible(follow(driver)))
      }
      source.problem = undefined
    },
    (effect, source) =>
      Effect.catchAllCause(effect, (cause) => {
        const isNew = source.problem === undefined
        source.problem = `The worker cannot claim runs, and keeps trying: ${toTaskError(Cause.squash(cause)).message}`
        return isNew ? Effect.logWarning(source.problem) : Effect.void
      }),
    Effect.uninterruptible
  )

  const round = Effect.gen(function* () {
    freed.unsafeClose()
    for (const source of sources) yield* claim(source)
    roundAt = elapsed()
    if (places.drivers.size === 0) suspects.endRest()
    // Each definition gets its turn at being first.
    sources.push(...sources.splice(0, 1))
    // Between polls a full worker asks the store nothing, so it can look more often for runs that have begun to wait.
    yield* Effect.timeoutOption(freed.await, places.vacancies().limit > 0 ? pollInterval : pollInterval / 5)
  })

  for (const { swarm } of sources) yield* swarm.enlist(() => freed.unsafeOpen())
  const drain = Effect.sync(() => {
    isDraining = true
    Iterable.forEach(following, ([driver]) => driver.leave("draining"))
  })
  yield* Effect.addFinalizer(() => Effect.zipRight(drain, FiberMap.awaitEmpty(following)))
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(round)))
  // Ending the loop waits for a claim under way, and a slow store must not eat into the time to drain.
  yield* Effect.addFinalizer(() => drain)

  const health = Effect.sync((): Health => {
    const load = { capacity, runs: places.drivers.size }
    const silence = elapsed() - roundAt
    const overdue = silence > overdueAfter ? `The worker has finished no round for ${silence} ms.` : undefined
    const problem = sources.find((source) => source.problem)?.problem ?? overdue
    if (isDraining) return { status: "draining", ...load }
    return problem === undefined ? { status: "ok", ...load } : { status: "failing", problem, ...load }
  })
  return { health }
})
