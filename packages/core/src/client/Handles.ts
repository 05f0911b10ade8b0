import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { keyOf, refOf, type RunKey, type RunRef } from "../domain/Run.ts"
import { RunNotFound } from "../domain/RunErrors.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import * as Events from "../services/Events.ts"
import { follow } from "../services/Followers.ts"
import { Journal } from "../services/Journal.ts"
import { isPartialCopy, notYetCopied } from "../values/Formats.ts"
import * as Arguments from "./Arguments.ts"
import { cancel, drain } from "./Delivery.ts"
import { eventsOf } from "./EventStream.ts"
import { finishedOf } from "./Finished.ts"
import type { Handle } from "./RunsTypes.ts"
import { type Services, services } from "./Services.ts"
import { type OwnDriver, resultOf } from "./Waiting.ts"

const isRef = (key: RunKey): key is RunRef =>
  "uid" in key && typeof key.uid === "string" && /^[\da-f]{32}$/.test(key.uid)

/** A handle that stands for its key names its very run, and no later one with that id. */
export const lookUp = (given: RunKey) =>
  Effect.flatMap(Arguments.key(given), (key) =>
    isRef(given) ? Events.headOf(given) : Effect.flatMap(Journal, (journal) => journal.head(key))
  ).pipe(
    Effect.filterOrFail((head) => !isPartialCopy(head), notYetCopied),
    Effect.filterOrFail(
      ({ kind }) => kind === "run",
      (head) => new RunNotFound(keyOf(head))
    )
  )

/** For a caller that is about to follow the run. It reads nothing if another follower knows the run. */
export const lookUpShared = Effect.fnUntraced(function* (given: RunKey) {
  const key = yield* Arguments.key(given)
  const { journal } = yield* follow(isRef(given) ? refOf(given) : key)
  return refOf(yield* Effect.provideService(lookUp(given), Journal, journal))
}, Effect.scoped)

/** It has no arguments and starts no work, so no input can be at fault. */
const cancelWhole = (run: RunRef) =>
  Effect.flatMap(Events.headOf(run), (head) => cancel(head, {}, { wait: Infinity })).pipe(
    Effect.catchTag("InvalidInput", Effect.die),
    Effect.asVoid
  )

/**
 * `own` gives the driver that was started for this handle, if one is, and its failure is then the handle's. The
 * definition's signature types the entries, which are decoded by its Schemas.
 */
export const handleOf = (
  run: RunRef,
  own: OwnDriver = Effect.succeed(undefined)
): Effect.Effect<Handle<any>, never, Services> =>
  Effect.map(services, (context) => ({
    ...refOf(run),
    result: Effect.provide(resultOf(run, own), context),
    finished: Effect.provide(finishedOf(run, own), context),
    events: ((options) => Stream.provideSomeContext(eventsOf(run, options, own), context)) as Handle["events"],
    cancel: () => Effect.provide(cancelWhole(run), context),
    drain: (sender) => Effect.provide(drain(run, sender), context)
  }))

export const handleOn = (driver: Driver) => handleOf(driver.run, Effect.succeed(driver))
