import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AnyEvent } from "../domain/Event.ts"
import { isFinished, keyOf, type RunRef } from "../domain/Run.ts"
import { AwaitsOwnRun, type InvalidInput, type SwarmClosed } from "../domain/RunErrors.ts"
import * as Value from "../values/Value.ts"
import * as Machine from "../machine/Machine.ts"
import type { State } from "../machine/State.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import type { Workbench } from "../definition/Definition.ts"
import { Bodies } from "../services/Bodies.ts"
import { isAtRest } from "../services/Heads.ts"
import * as Journal from "../services/Events.ts"
import { currentRun } from "../scheduler/Labels.ts"
import type { Driver, Scheduler } from "../scheduler/Scheduler.ts"
import type { DriverError } from "../scheduler/Signal.ts"
import type { View } from "./Snapshots.ts"
import { persist } from "../services/Outages.ts"

/** What waiting on a run may fail with. */
export type WaitError = DriverError | SwarmClosed

/** The driver that a caller started, if any. One that stands by gets it only later. */
export type OwnDriver = Effect.Effect<Driver | undefined, WaitError | InvalidInput>

/** An event, with its body in its stored form if the reader asked for bodies and the event has one. */
export type RunEvent = AnyEvent & { readonly body?: unknown }

export interface EventOptions {
  /** The stream starts at the next sequence. Defaults to 0. */
  readonly afterSequence?: number | undefined
  /** Adds each event's `body`: a prompt, an output, a model's message. */
  readonly bodies?: boolean | undefined
  /** `false` ends the stream at the last stored event, even if the run goes on. */
  readonly follow?: boolean | undefined
}

export const currentHead = ({ store, timing }: Scheduler, run: RunRef): Effect.Effect<RunHead, Journal.ReadError> =>
  persist(timing, Journal.headOf(store, run))

export const viewAt = (
  scheduler: Scheduler,
  bench: Workbench | undefined,
  head: RunHead,
  earlier?: State
): Effect.Effect<View, Journal.ReadError> =>
  Effect.map(
    Journal.fold(scheduler.store, head, earlier ?? Machine.initial(head.runId, scheduler.facets)),
    (state) => ({
      key: head,
      state,
      read: new Bodies(scheduler.store, head).read,
      bench
    })
  )

/** Looks at the run again whenever it may have changed, until `look` gives something. */
export const until = <A, E>(
  scheduler: Scheduler,
  run: RunRef,
  look: (head: RunHead) => Effect.Effect<A | undefined, E>
): Effect.Effect<A, E | WaitError> =>
  Effect.scoped(
    Effect.gen(function* () {
      const changed = yield* scheduler.changes(run)
      while (true) {
        yield* scheduler.ensureOpen(run)
        const found = yield* look(yield* currentHead(scheduler, run))
        if (found !== undefined) return found
        yield* changed
      }
    })
  )

/** The run once it has finished or is suspended. `own` is the driver that the caller started, whose failure is the caller's. */
export const atRest = Effect.fnUntraced(function* (
  scheduler: Scheduler,
  bench: Workbench | undefined,
  run: RunRef,
  own: OwnDriver
): Effect.fn.Return<View, WaitError | InvalidInput | AwaitsOwnRun> {
  if ((yield* FiberRef.get(currentRun)) === run.uid) return yield* new AwaitsOwnRun(keyOf(run))
  const fromDriver = (driver: Driver | undefined) =>
    Effect.map(driver?.done ?? Effect.succeed(undefined), (state): View | undefined =>
      driver && state && state.control.status !== "running"
        ? { key: run, state, read: driver.bodies.read, bench }
        : undefined
    )
  const view = yield* Effect.flatMap(own, fromDriver)
  // A suspension is not final: the run may have been resumed since.
  const isCurrent = (found: View) =>
    isFinished(found.state.control.status) || scheduler.isClosed()
      ? Effect.succeed(true)
      : Effect.map(currentHead(scheduler, run), (head) => head.sequence === found.state.sequence)
  if (view && (yield* isCurrent(view))) return view
  return yield* until(scheduler, run, (head) =>
    isAtRest(head) ? persist(scheduler.timing, viewAt(scheduler, bench, head)) : fromDriver(scheduler.driverOf(run))
  )
})

const bodiesPerPage = 64

const withBodies = (scheduler: Scheduler, run: RunRef, page: ReadonlyArray<AnyEvent>) =>
  Effect.map(
    Journal.bodies(
      scheduler.store,
      run,
      page.map(({ sequence }) => sequence)
    ),
    (found) =>
      page.map((event): RunEvent => {
        const body = found.get(event.sequence)
        return body === undefined ? event : { ...event, body: Value.decode(body) }
      })
  )

/** Reads pages from the store at the reader's pace, so a slow reader holds nothing up. */
export const events = (
  scheduler: Scheduler,
  run: RunRef,
  options: EventOptions,
  own?: OwnDriver
): Stream.Stream<RunEvent, WaitError> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const { store, timing } = scheduler
      const changed = yield* scheduler.changes(run)
      let ownFailure: DriverError | undefined
      const ownEnd =
        own &&
        Effect.flatMap(
          Effect.orElseSucceed(own, () => undefined),
          (driver) => driver?.done ?? Effect.succeed(undefined)
        )
      if (ownEnd) yield* Effect.forkScoped(Effect.catchAll(ownEnd, (error) => Effect.sync(() => (ownFailure = error))))
      let head = yield* currentHead(scheduler, run)
      const end = options.follow === false ? head.sequence : Infinity

      const failure = () => {
        const last = scheduler.failureOf(run)
        // A failure here no longer matters once another driver has the run.
        const stands = last && (head.lease?.token ?? last.token) === last.token
        return ownFailure ?? (stands ? last.error : undefined)
      }
      const size = options.bodies ? bodiesPerPage : undefined
      const next = Effect.fnUntraced(function* (after: number) {
        if (head.sequence < after) head = yield* currentHead(scheduler, run)
        // The head is read once more after a failure is seen, so that all the failed driver stored comes first.
        for (let failed: WaitError | undefined; head.sequence <= after; head = yield* currentHead(scheduler, run)) {
          if (after >= end || isAtRest(head)) return []
          if (failed) return yield* Effect.fail(failed)
          failed = failure()
          if (failed) continue
          if (!scheduler.driverOf(run)) yield* scheduler.ensureOpen(run)
          yield* Journal.signatureOf(head)
          yield* changed
          // A change is most often new events, so they come first, and the head once they are delivered.
          const news = yield* persist(timing, Journal.peek(store, run, after, size))
          if (news.length > 0) return news
        }
        return yield* persist(timing, Journal.page(store, head, after, size))
      })
      const advance = Effect.fnUntraced(function* (after: number) {
        const found: ReadonlyArray<AnyEvent> = yield* next(after)
        const page = options.bodies ? Journal.withinPage(found) : found
        if (page.length === 0) return Option.none()
        const filled = options.bodies ? yield* persist(timing, withBodies(scheduler, run, page)) : page
        return Option.some([Chunk.unsafeFromArray<RunEvent>(filled), after + page.length] as const)
      })
      return Stream.unfoldChunkEffect(options.afterSequence ?? 0, advance)
    })
  )
