import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Event, format } from "../domain/Event.ts"
import { Signature } from "../domain/Policy.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { FormatTooNew, RunDamaged, RunNotFound, type StoreError } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { explain } from "../work/Codec.ts"
import { breathe } from "./Timing.ts"

/** What reading any run may fail with. */
export type ReadError = RunNotFound | RunDamaged | FormatTooNew | StoreError

const pageSize = 1000

const decodeEvent = Schema.decodeUnknownEither(Event)

export const parseEvent = (data: string, sequence: number): Either.Either<Event, string> =>
  Either.try({ try: (): unknown => Object.assign(JSON.parse(data), { sequence }), catch: () => "it is not JSON" }).pipe(
    Either.flatMap((json) => Either.mapLeft(decodeEvent(json), explain))
  )

const decodeFormat = Schema.decodeUnknownEither(Schema.parseJson(Signature.pick("format")))
const decodeSignature = Schema.decodeUnknownEither(Schema.parseJson(Signature))

export const parseSignature = (text: string): Either.Either<Signature, FormatTooNew | string> =>
  Either.gen(function* () {
    const { format: found } = yield* Either.mapLeft(decodeFormat(text), explain)
    if (found > format)
      return yield* Either.left(new FormatTooNew({ subject: "The run's event format", found, supported: format }))
    return yield* Either.mapLeft(decodeSignature(text), explain)
  })

export const signatureOf = (head: RunHead): Either.Either<Signature, FormatTooNew | RunDamaged> =>
  Either.mapLeft(parseSignature(head.signature), (fault) =>
    typeof fault === "string"
      ? new RunDamaged({ ...keyOf(head), detail: `its signature cannot be read: ${fault}` })
      : fault
  )

/** The head of this very run, not of a later one with its id. */
export const headOf = (store: SwarmStore, run: RunRef): Effect.Effect<RunHead, ReadError> =>
  Effect.filterOrFail(
    store.head(keyOf(run)),
    (head) => head.uid === run.uid,
    () => new RunNotFound(keyOf(run))
  )

/** The next events after `after`, at least one and none past the head. */
export const page = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  after: number,
  size = pageSize
): Effect.fn.Return<Array<Event>, ReadError> {
  yield* signatureOf(head)
  const texts = yield* store.events(head, after, Math.min(size, head.sequence - after))
  const damaged = (detail: string) => new RunDamaged({ ...keyOf(head), detail })
  if (texts.length === 0) return yield* damaged(`event ${after + 1} of ${head.sequence} is missing`)
  return yield* Either.all(
    texts.map((text, index) =>
      Either.mapLeft(parseEvent(text, after + index + 1), (fault) =>
        damaged(`event ${after + index + 1} cannot be read: ${fault}`)
      )
    )
  )
})

/** Visits each event from `after + 1` up to the head, which is always the end of a commit. */
export const scan = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  after: number,
  visit: (event: Event) => void
): Effect.fn.Return<void, ReadError> {
  for (let read = after; read < head.sequence;) {
    const events = yield* page(store, head, read, 5 * pageSize)
    events.forEach(visit)
    read += events.length
    if (read < head.sequence) yield* breathe
  }
})

/** The state at the head. Given an earlier state of the run, it brings that one up to date. */
export const fold = (
  store: SwarmStore,
  head: RunHead,
  state = Machine.initial(head.runId)
): Effect.Effect<Machine.State, ReadError> =>
  Effect.as(
    Effect.suspend(() => scan(store, head, state.sequence, (event) => Machine.apply(state, event))),
    state
  )

/** The bodies of these events, by sequence. An event without one is left out. */
export const bodies = Effect.fnUntraced(function* (
  store: SwarmStore,
  run: RunRef,
  sequences: ReadonlyArray<number>
): Effect.fn.Return<Map<number, string>, ReadError> {
  const found = new Map<number, string>()
  for (let from = 0; from < sequences.length; from += pageSize) {
    const chunk = sequences.slice(from, from + pageSize)
    const texts = yield* store.bodies(run, chunk)
    for (const [index, sequence] of chunk.entries()) {
      const text = texts[index]
      if (text !== undefined) found.set(sequence, text)
    }
  }
  return found
})
