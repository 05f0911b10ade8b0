import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AnyEvent } from "../domain/Event.ts"
import type { RunRef } from "../domain/Run.ts"
import type { DriverError, InvalidInput, WaitError } from "../domain/RunErrors.ts"
import { ensureOpen } from "../scheduler/Owner.ts"
import { Scheduler } from "../scheduler/Scheduler.ts"
import { bodiesPerPage, withBodies } from "../services/Bodies.ts"
import * as Events from "../services/Events.ts"
import { isAtRest } from "../services/Heads.ts"
import { Journal } from "../services/Journal.ts"
import { signatureOf } from "../values/Formats.ts"
import * as Arguments from "./Arguments.ts"
import type { EventOptions, RunEvent } from "./RunsTypes.ts"
import type { Services } from "./Services.ts"
import { driverOf, endOf, following, type OwnDriver } from "./Waiting.ts"

/** Reads pages at the reader's pace, so a slow reader holds nothing up. */
export const eventsOf = (
  run: RunRef,
  given: EventOptions | undefined,
  own?: OwnDriver
): Stream.Stream<RunEvent, WaitError | InvalidInput, Services> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const options = yield* Arguments.events(given)
      const { changed, gather, head: latest, journal, refresh } = yield* following(run)
      let ownFailure: DriverError | undefined
      const ownEnd = own?.pipe(
        Effect.orElse(() => Effect.succeed(undefined)),
        Effect.flatMap(endOf)
      )
      if (ownEnd) yield* Effect.forkScoped(Effect.catchAll(ownEnd, (error) => Effect.sync(() => (ownFailure = error))))

      if (options.follow === false) refresh()
      let head = yield* latest
      const end = options.follow === false ? head.sequence : Infinity
      const size = options.bodies ? bodiesPerPage : undefined
      const next = Effect.fnUntraced(function* (after: number) {
        if (head.sequence < after) head = yield* latest
        // The head is read once more after a failure is seen, so that all the failed driver stored comes first.
        for (let failed: DriverError | undefined; head.sequence <= after; head = yield* latest) {
          if (after >= end || (isAtRest(head) && head.lease === null)) return []
          if (failed) return yield* failed
          const last = yield* (yield* Scheduler).failureOf(run)
          // A failure here no longer matters once another driver has the run.
          failed = ownFailure ?? (last && (head.lease?.token ?? last.token) === last.token ? last.error : undefined)
          if (failed) {
            refresh()
            continue
          }
          if (!(yield* driverOf(run))) yield* ensureOpen(run)
          yield* signatureOf(head)
          yield* Effect.zipRight(changed(after), gather)
          // A change is most often new events, so they come first, and the head once they are delivered.
          const news = yield* Events.peek(run, after, size)
          if (news.length > 0) return news
        }
        return yield* Events.page(head, after, size)
      })
      const advance = Effect.fnUntraced(function* (after: number) {
        const found: ReadonlyArray<AnyEvent> = yield* next(after)
        if (found.length === 0) return Option.none()
        const page = options.bodies ? yield* withBodies(run, found) : found
        return Option.some([Chunk.unsafeFromArray<RunEvent>(page), after + page.length] as const)
      })
      return Stream.unfoldChunkEffect(options.afterSequence ?? 0, (after) =>
        Effect.provideService(advance(after), Journal, journal)
      )
    })
  )
