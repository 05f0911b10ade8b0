// Reads a run's events through the journal, checked and in pages.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { AnyEvent } from "../domain/Event.ts"
import type { Facet } from "../domain/Facet.ts"
import { Limits } from "../domain/Limits.ts"
import { keyOf, type RunKey, type RunRef } from "../domain/Run.ts"
import { type ReadError, RunDamaged, RunNotFound } from "../domain/RunErrors.ts"
import type { Failure, RunHead } from "../ports/SwarmStore.ts"
import { parseEvent, signatureOf } from "../values/Formats.ts"
import { Journal } from "./Journal.ts"

const pageSize = 1000

/** The length of text at which a page of events, or of bodies, ends. */
export const room = 4 * 1024 * 1024

/** The head of this very run, not of a later one with its id. */
export const headOf = (run: RunRef): Effect.Effect<RunHead, RunNotFound | Failure, Journal> =>
  Effect.filterOrFail(
    Effect.flatMap(Journal, (journal) => journal.head(keyOf(run))),
    (head) => head.uid === run.uid,
    () => new RunNotFound(keyOf(run))
  )

/** Checks the texts of the events that follow `after`. */
export const parse = (
  run: RunKey,
  after: number,
  texts: ReadonlyArray<string>,
  facets?: ReadonlyArray<Facet>
): Effect.Effect<Array<AnyEvent>, ReadError> => {
  const events: Array<AnyEvent> = []
  for (const text of texts) {
    const sequence = after + events.length + 1
    const event = parseEvent(text, sequence, facets)
    if (Either.isRight(event)) events.push(event.right)
    else if (typeof event.left !== "string") return Effect.fail(event.left)
    else return new RunDamaged({ ...keyOf(run), detail: `event ${sequence} cannot be read: ${event.left}` })
  }
  return Effect.succeed(events)
}

/** The next events after `after` that are stored by now, if there are any. */
export const peek = (run: RunRef, after: number, size = pageSize, facets?: ReadonlyArray<Facet>) =>
  Effect.flatMap(Journal, (journal) =>
    Effect.flatMap(journal.events(run, after, size, room), (texts) => parse(run, after, texts, facets))
  )

/** The next events after `after`, at least one and none past the head. */
export const page = Effect.fnUntraced(function* (
  head: RunHead,
  after: number,
  size = pageSize,
  facets?: ReadonlyArray<Facet>
): Effect.fn.Return<Array<AnyEvent>, ReadError, Journal> {
  yield* signatureOf(head)
  const events = yield* peek(head, after, Math.min(size, head.sequence - after), facets)
  if (events.length > 0) return events
  return yield* new RunDamaged({ ...keyOf(head), detail: `event ${after + 1} of ${head.sequence} is missing` })
})

export const scanSize = 5 * pageSize

/** Comes between two pages. A synchronous store would never let timers and I/O run, and heartbeats would starve. */
export const pause = Effect.sleep(0)

/** Visits each event from `after + 1` up to the head, which is always the end of a commit. */
export const scan = Effect.fnUntraced(function* (
  head: RunHead,
  after: number,
  visit: (event: AnyEvent) => void,
  facets?: ReadonlyArray<Facet>
): Effect.fn.Return<void, ReadError, Journal> {
  for (let read = after; read < head.sequence;) {
    const events = yield* page(head, read, scanSize, facets)
    events.forEach(visit)
    read += events.length
    if (read < head.sequence) yield* pause
  }
})

/** The first of these events, as many as have bodies of about one value's limit together, but at least one. */
export const withinPage = <A extends AnyEvent>(events: ReadonlyArray<A>): ReadonlyArray<A> => {
  let length = 0
  const end = events.findIndex(({ bodyLength = 0 }) => (length += bodyLength) > Limits.valueBytes)
  return end < 0 ? events : events.slice(0, Math.max(1, end))
}
