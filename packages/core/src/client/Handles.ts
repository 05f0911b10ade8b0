import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { refOf, type RunKey, type RunRef } from "../domain/Run.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import * as Events from "../services/Events.ts"
import { Journal } from "../services/Journal.ts"
import { isPartialCopy, notYetCopied } from "../values/Formats.ts"
import * as Arguments from "./Arguments.ts"
import { cancel, drain } from "./Delivery.ts"
import { eventsOf } from "./EventStream.ts"
import type { Handle } from "./RunsTypes.ts"
import { type Services, services } from "./Services.ts"
import { snapshotOf } from "./Snapshots.ts"
import { atRest, type OwnDriver } from "./Waiting.ts"

const isRef = (key: RunKey): key is RunRef =>
  "uid" in key && typeof key.uid === "string" && /^[\da-f]{32}$/.test(key.uid)

/** A handle that stands for its key names its very run, and no later one with that id. */
export const lookUp = (given: RunKey) =>
  Effect.flatMap(Arguments.key(given), (key) =>
    isRef(given) ? Events.headOf(given) : Effect.flatMap(Journal, (journal) => journal.head(key))
  ).pipe(Effect.filterOrFail((head) => !isPartialCopy(head), notYetCopied))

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
    result: Effect.provide(Effect.flatMap(atRest(run, own), snapshotOf), context),
    events: ((options) => Stream.provideSomeContext(eventsOf(run, options, own), context)) as Handle["events"],
    cancel: () => Effect.provide(cancelWhole(run), context),
    drain: (sender) => Effect.provide(drain(run, sender), context)
  }))

export const handleOn = (driver: Driver) => handleOf(driver.run, Effect.succeed(driver))
