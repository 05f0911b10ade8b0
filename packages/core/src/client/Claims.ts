// Taking the due runs that a definition can drive.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import { fits } from "../definition/Versions.ts"
import { keyOf } from "../domain/Run.ts"
import { claimDelay, type RunHead, suspectClaims, type Turn } from "../ports/SwarmStore.ts"
import { type Job, newLease, type Trial } from "../scheduler/Job.ts"
import { Owner } from "../scheduler/Owner.ts"
import { type Driver, Scheduler } from "../scheduler/Scheduler.ts"
import { Leases } from "../services/Leases.ts"
import { patienceOf } from "../services/Outages.ts"
import { bounded } from "../services/Timeouts.ts"
import { signatureOf } from "../values/Formats.ts"
import * as Arguments from "./Arguments.ts"
import { handleOn } from "./Handles.ts"
import type { Round } from "./SwarmTypes.ts"
import { drivingDefinition, inTurn, resumption } from "./Takeover.ts"

type Terms = Pick<Job, "lease" | "leasedAt">

/** The signatures that the layer's definition fits. If such a run may wait for a permit, this also polls for those. */
const signatures = Effect.gen(function* () {
  const [definition, leases, owner] = [yield* drivingDefinition, yield* Leases, yield* Owner]
  const all = (yield* bounded(leases.signatures, patienceOf)).map((signature) => ({ scope: "", runId: "", signature }))
  const own = (owner.isClosed() ? [] : all).filter((each) => fits(definition, each))
  const read = own.map((each) => ({ ...each, ...Either.getOrUndefined(signatureOf(each)) }))
  if (read.some(({ hasLimits }) => hasLimits)) owner.permits.poll()
  return read
})

/** The runs of a claim that is given up on stay leased, so it has longer than other calls. */
const take = Effect.fnUntraced(function* (
  of: ReadonlyArray<{ readonly signature: string }>,
  limit: number,
  turn?: Turn
) {
  if (of.length === 0 || limit === 0) return []
  const [leases, terms] = [yield* Leases, yield* newLease]
  const wanted = of.map(({ signature }) => signature)
  const heads = yield* bounded(
    () => leases.claim(wanted, terms.lease, limit, turn),
    (leaseTtl) => 2 * patienceOf(leaseTtl) + limit
  )
  return heads.map((head) => ({ ...terms, head }))
})

/** Its own claim is among those that its head counts. */
const isSuspect = ({ claims }: RunHead) => claims > suspectClaims

/** The longest that others wait for a suspect. It grows, so that one which is slow to kill its worker is caught too. */
const trialTime = ({ head, lease }: Terms & { readonly head: RunHead }) => claimDelay(lease.ttl, head.claims - 1)

const start = (claimed: Terms & { readonly head: RunHead }, wanted: "drive" | "work", trial?: Trial) => {
  const [{ head }, mode] = [claimed, inTurn(claimed.head, wanted)]
  return resumption(head, { mode }).pipe(
    Effect.tapError(({ message }) => Effect.annotateLogs(Effect.logError(message), { ...keyOf(head) })),
    Effect.flatMap((commands) =>
      Effect.flatMap(Scheduler, (scheduler) => scheduler.start({ ...claimed, mode, run: head, commands, trial }))
    ),
    Effect.tapError(() => Effect.sync(() => trial?.end())),
    Effect.option,
    Effect.map(Option.toArray)
  )
}

/** For a worker: claims up to `limit` due runs, and starts their drivers. */
export const claim = Effect.fnUntraced(function* (limit: number, round?: Round) {
  yield* Effect.zipRight(Arguments.claim({ limit }), drivingDefinition)
  const own = limit > 0 || round?.schedules ? yield* signatures : []
  const schedules = round ? own.filter(({ isSchedule }) => isSchedule) : []
  const drivers: Array<Driver> = []
  const runs = own.filter((each) => !schedules.includes(each))
  for (const claimed of yield* take(runs, limit, round?.turn)) {
    const trial = isSuspect(claimed.head) ? round?.trialOf(trialTime(claimed)) : undefined
    drivers.push(...(yield* start(claimed, "work", trial)))
  }
  // The runs have their drivers by now, so the worker must hear of those whatever happens here.
  const ticks = Effect.orElseSucceed(take(schedules, round?.schedules?.limit ?? 0, round?.schedules?.turn), () => [])
  for (const claimed of yield* ticks) drivers.push(...(yield* start(claimed, "work")))
  return drivers
}, Effect.uninterruptible)

/** Suspects start one after another, and in another order each time, so that none stays behind the one at fault. */
export const recover = Effect.fnUntraced(function* (given?: { readonly limit?: number | undefined }) {
  const { limit = 1000 } = yield* Arguments.recover(given)
  const all = yield* take(yield* signatures, limit)
  const drivers: Array<Driver> = []
  for (const claimed of all) if (!isSuspect(claimed.head)) drivers.push(...(yield* start(claimed, "drive")))
  const turn = Effect.unsafeMakeSemaphore(1)
  const { fork } = yield* Owner
  for (const claimed of yield* Random.shuffle(all.filter(({ head }) => isSuspect(head)))) {
    const [begun, ended] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
    const trial = { admitted: Effect.as(begun.await, true), end: () => ended.unsafeOpen() }
    fork(turn.withPermits(1)(Effect.zipRight(begun.open, Effect.timeoutOption(ended.await, trialTime(claimed)))))
    drivers.push(...(yield* start(claimed, "drive", trial)))
  }
  return yield* Effect.forEach(drivers, handleOn)
}, Effect.uninterruptible)
