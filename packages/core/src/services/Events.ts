import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ParseError } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { type AnyEvent, Event, FacetEvent, format, isFacetEvent } from "../domain/Event.ts"
import { Limits } from "../domain/Limits.ts"
import { Signature } from "../domain/Policy.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { FormatTooNew, RunDamaged, RunNotFound, type StoreError } from "../domain/RunErrors.ts"
import type { Facet } from "../machine/Facets.ts"
import * as Machine from "../machine/Machine.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { memoize } from "../values/Codec.ts"
import { guardOf } from "../values/Guard.ts"
import { explain } from "../values/SchemaErrors.ts"
import { breathe } from "./Outages.ts"

/** What reading any run may fail with. */
export type ReadError = RunNotFound | RunDamaged | FormatTooNew | StoreError

const pageSize = 1000

const decodeEvent = Schema.decodeUnknownEither(Event)

const guards = new Map<unknown, (json: unknown) => json is Event>(
  Event.members.map((member) => [member.fields.type.literals[0], guardOf<any>(member)])
)

const decodeFacetEvent = Schema.decodeUnknownEither(FacetEvent, { onExcessProperty: "preserve" })

const checkOwnFields = memoize(({ events }: Facet) => Schema.decodeUnknownEither(events))

/** An added facet's event is checked in full only by a reader that has the facet. */
const decodeAny = (json: { readonly type?: unknown }, facets: ReadonlyArray<Facet>) => {
  const { type } = json
  if (typeof type !== "string" || !isFacetEvent({ type })) return decodeEvent(json)
  const facet = facets.find(({ name }) => type.startsWith(`${name}:`))
  return Either.flatMap(facet ? checkOwnFields(facet)(json) : Either.void, () => decodeFacetEvent(json))
}

export const parseEvent = (
  data: string,
  sequence: number,
  facets: ReadonlyArray<Facet> = []
): Either.Either<AnyEvent, string> => {
  let json: { readonly type?: unknown; sequence: number }
  try {
    json = JSON.parse(data)
    json.sequence = sequence
  } catch {
    return Either.left("it is not JSON")
  }
  const isSound = guards.get(json.type)
  if (isSound?.(json)) return Either.right(json)
  return Either.mapLeft<AnyEvent, ParseError, string>(decodeAny(json, facets), explain)
}

const decodeFormat = Schema.decodeUnknownEither(Schema.parseJson(Signature.pick("format")))
const decodeSignature = Schema.decodeUnknownEither(Schema.parseJson(Signature))

export const parseSignature = (text: string): Either.Either<Signature, FormatTooNew | string> =>
  Either.gen(function* () {
    const { format: found } = yield* Either.mapLeft(decodeFormat(text), explain)
    if (found > format)
      return yield* Either.left(new FormatTooNew({ subject: "The run's event format", found, supported: format }))
    return yield* Either.mapLeft(decodeSignature(text), explain)
  })

/** A reader asks for the same one at every page. */
let last = { text: "", parsed: parseSignature("") }

const parseAgain = (text: string) =>
  (text === last.text ? last : (last = { text, parsed: parseSignature(text) })).parsed

export const signatureOf = (head: RunHead): Either.Either<Signature, FormatTooNew | RunDamaged> =>
  Either.mapLeft(parseAgain(head.signature), (fault) =>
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

/** The next events after `after` that are stored by now, if there are any. */
export const peek = (
  store: SwarmStore,
  run: RunRef,
  after: number,
  size = pageSize,
  facets?: ReadonlyArray<Facet>
): Effect.Effect<Array<AnyEvent>, ReadError> =>
  Effect.flatMap(store.events(run, after, size), (texts): Effect.Effect<Array<AnyEvent>, RunDamaged> => {
    const events: Array<AnyEvent> = []
    for (const text of texts) {
      const sequence = after + events.length + 1
      const event = parseEvent(text, sequence, facets)
      if (Either.isLeft(event))
        return new RunDamaged({ ...keyOf(run), detail: `event ${sequence} cannot be read: ${event.left}` })
      events.push(event.right)
    }
    return Effect.succeed(events)
  })

/** The next events after `after`, at least one and none past the head. */
export const page = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  after: number,
  size = pageSize,
  facets?: ReadonlyArray<Facet>
): Effect.fn.Return<Array<AnyEvent>, ReadError> {
  yield* signatureOf(head)
  const events = yield* peek(store, head, after, Math.min(size, head.sequence - after), facets)
  if (events.length > 0) return events
  return yield* new RunDamaged({ ...keyOf(head), detail: `event ${after + 1} of ${head.sequence} is missing` })
})

/** Visits each event from `after + 1` up to the head, which is always the end of a commit. */
export const scan = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  after: number,
  visit: (event: AnyEvent) => void,
  facets?: ReadonlyArray<Facet>
): Effect.fn.Return<void, ReadError> {
  for (let read = after; read < head.sequence;) {
    const events = yield* page(store, head, read, 5 * pageSize, facets)
    events.forEach(visit)
    read += events.length
    if (read < head.sequence) yield* breathe
  }
})

/** Brings a state of the run up to the head. */
export const fold = (store: SwarmStore, head: RunHead, state: Machine.State): Effect.Effect<Machine.State, ReadError> =>
  Effect.as(
    Effect.suspend(() => scan(store, head, state.sequence, (event) => Machine.apply(state, event), state.facets.known)),
    state
  )

/** The first of these events, as many as have bodies of about one value's limit together, but at least one. */
export const withinPage = <A extends AnyEvent>(events: ReadonlyArray<A>): ReadonlyArray<A> => {
  let length = 0
  const end = events.findIndex(({ bodyLength = 0 }) => (length += bodyLength) > Limits.valueBytes)
  return end < 0 ? events : events.slice(0, Math.max(1, end))
}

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
