import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Rules } from "../domain/Policy.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import type { InvalidInput, LeaseHeld, RunFinished, SwarmClosed } from "../domain/RunErrors.ts"
import type { State } from "../machine/State.ts"
import type { Lease as Terms, RunHead } from "../ports/SwarmStore.ts"
import type { Workbench } from "../definition/Definition.ts"
import { isAtRest } from "../services/Heads.ts"
import { inherit } from "../scheduler/Continues.ts"
import * as Journal from "../services/Events.ts"
import { Lease } from "../scheduler/Lease.ts"
import { type OwnDriver, until, type WaitError } from "./Waiting.ts"
import type { Driver, Scheduler } from "../scheduler/Scheduler.ts"
import type { DriverError, Envelope } from "../scheduler/Signal.ts"
import { persist } from "../services/Outages.ts"
import { mismatchOf } from "../definition/Versions.ts"

/** A definition, ready to drive runs. */
export interface Program {
  readonly bench: Workbench
  /** The definition's own rules for a scope. */
  readonly rulesFor: (scope: string) => Effect.Effect<Rules, InvalidInput>
}

export const canDrive = (program: Program | undefined, key: RunKey, signature: string): boolean =>
  program !== undefined &&
  Either.match(Journal.parseSignature(signature), {
    onLeft: () => false,
    onRight: (parsed) => !mismatchOf(program.bench, key, parsed)
  })

/** Whether this layer has all of the run's facets. If the signature can't be read, taking the lease will say why. */
export const canWrite = ({ facets }: Scheduler, head: RunHead): boolean =>
  Either.getOrUndefined(Journal.parseSignature(head.signature))?.facets?.every((name) =>
    facets.some((facet) => facet.name === name)
  ) ?? true

export interface Takeover {
  /** Without it the driver only applies requests. */
  readonly program: Program | undefined
  readonly state?: State | undefined
  readonly request?: Envelope | undefined
  readonly parks?: boolean | undefined
}

/** Starts a driver on a run whose lease the caller has. */
export const adopt = (
  scheduler: Scheduler,
  head: RunHead,
  terms: Terms,
  sentAt: number,
  rules: Rules | undefined,
  takeover: Takeover
) =>
  scheduler.launch({
    run: head,
    head,
    terms,
    sentAt,
    state: takeover.state,
    bench: takeover.program?.bench,
    parks: takeover.parks ?? false,
    inherit: inherit(scheduler, head.scope),
    // Older requests come first, and then whatever timed out, so that a late answer finds it so.
    opening: (inbox) => [
      { _tag: "Command", command: { _tag: "Resume", rules } },
      ...inbox,
      { _tag: "Timer" },
      ...(takeover.request ? [takeover.request] : [])
    ]
  })

export type TakeoverError = LeaseHeld | RunFinished | SwarmClosed | InvalidInput | DriverError

/** Takes the lease and starts a driver. Interrupting the caller can't leave the one without the other. */
export const takeOver = (
  scheduler: Scheduler,
  seen: RunHead,
  takeover: Takeover
): Effect.Effect<Driver, TakeoverError> =>
  Effect.gen(function* () {
    yield* scheduler.ensureOpen(seen)
    yield* Journal.signatureOf(seen)
    const rules = takeover.program && (yield* takeover.program.rulesFor(seen.scope))
    const terms = Lease.terms(scheduler.timing)
    const sentAt = yield* Clock.currentTimeMillis
    const head = yield* persist(scheduler.timing, scheduler.store.acquire(seen, terms))
    return yield* adopt(scheduler, head, terms, sentAt, rules, takeover)
  }).pipe(Effect.uninterruptible)

/** Waits until the run `isOver`, or until it is left without a driver, and then gives the one that it starts. */
export const standBy = (
  scheduler: Scheduler,
  run: RunHead,
  program: Program | undefined,
  isOver = isAtRest
): OwnDriver => {
  const notYet = () => Effect.succeed(undefined)
  const look = (head: RunHead): Effect.Effect<{ readonly driver?: Driver } | undefined, WaitError | InvalidInput> => {
    if (isOver(head)) return Effect.succeed({})
    if (head.lease !== null || !canWrite(scheduler, head)) return notYet()
    return takeOver(scheduler, head, { program }).pipe(
      Effect.map((driver) => ({ driver })),
      Effect.catchTags({ LeaseHeld: notYet, RunFinished: notYet })
    )
  }
  return Effect.map(until(scheduler, run, look), ({ driver }) => driver)
}

/** Claims up to `limit` due runs that the program can drive, and starts their drivers. */
export const claim = (
  scheduler: Scheduler,
  program: Program,
  limit: number,
  parks: boolean
): Effect.Effect<Array<Driver>, DriverError> =>
  Effect.gen(function* () {
    const { store, timing } = scheduler
    const signatures = (yield* store.signatures).filter((signature) =>
      canDrive(program, { scope: "", runId: "" }, signature)
    )
    if (signatures.length === 0 || scheduler.isClosed()) return []
    const terms = Lease.terms(timing)
    const sentAt = yield* Clock.currentTimeMillis
    const heads = yield* store.claim(signatures, terms, limit)
    const drivers = yield* Effect.forEach(heads, (head) =>
      program.rulesFor(head.scope).pipe(
        Effect.flatMap((rules) => adopt(scheduler, head, terms, sentAt, rules, { program, parks })),
        Effect.tapErrorTag("InvalidInput", ({ message }) =>
          Effect.annotateLogs(Effect.logError(message), { ...keyOf(head) })
        ),
        Effect.option
      )
    )
    return drivers.flatMap((driver) => (driver._tag === "Some" ? [driver.value] : []))
  }).pipe(Effect.uninterruptible)
