import { InvalidInput, RunDamaged, type RunEvent, Runs, type SwarmStore } from "@effect-swarm/core"
import { parseEvents, signatureOf } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import { clamp } from "effect/Number"
import * as Reads from "./Reads.ts"

/** How many events to ask for while nothing is known of their size. A task's first event lists all that it waits for. */
export const firstCount = 32

export interface Batch {
  readonly events: ReadonlyArray<RunEvent>
  readonly size: number
  /** How many events of this size would fill the room. */
  readonly count: number
}

/** One read of up to `count` events after `after`, which ends with the event that fills `room`. */
export const batch = Effect.fnUntraced(function* (
  store: Pick<SwarmStore.SwarmStore, "events">,
  head: SwarmStore.RunHead,
  { after, count, room }: { readonly after: number; readonly count: number; readonly room: number }
): Effect.fn.Return<Batch, Runs.LookupError> {
  yield* signatureOf(head)
  const texts = yield* store.events(head, after, Math.min(count, head.sequence - after), room)
  if (texts.length === 0)
    return yield* new RunDamaged({ scope: head.scope, runId: head.runId, detail: `event ${after + 1} is missing` })
  let size = 0
  const fitting = texts.filter((text) => size < room && (size += text.length))
  const events = yield* parseEvents(head, after, fitting)
  return { events, size, count: clamp(Math.floor((room * events.length) / size), { minimum: 1, maximum: 1000 }) }
})

const batchSize = 1024 * 1024

/** Up to `limit` events after `after`, and none past the head. They are fewer if they fill a page. */
export const page = Effect.fnUntraced(function* (
  store: SwarmStore.SwarmStore,
  head: SwarmStore.RunHead,
  after: number,
  limit: number
) {
  yield* signatureOf(head)
  const events: Array<RunEvent> = []
  const wanted = Math.min(limit, head.sequence - after)
  for (let count = firstCount, left = Reads.pageSize; events.length < wanted && left > 0;) {
    const read = yield* batch(store, head, {
      after: after + events.length,
      count: Math.min(count, wanted - events.length),
      room: Math.min(left, batchSize)
    })
    events.push(...read.events)
    left -= read.size
    count = read.count
  }
  return events
})

/** The events of some types, from `after + 1` to `last`. It holds no more than a page of the others. */
export const select = Effect.fnUntraced(function* <Type extends RunEvent["type"]>(
  store: SwarmStore.SwarmStore,
  head: SwarmStore.RunHead,
  types: ReadonlyArray<Type>,
  { after, last }: { readonly after: number; readonly last: number }
) {
  const isWanted = (event: RunEvent): event is Extract<RunEvent, { readonly type: Type }> =>
    types.some((type) => type === event.type)
  const found = []
  for (let read = after; read < last; yield* Effect.sleep(0)) {
    const events = yield* page(store, head, read, last - read)
    found.push(...events.filter(isWanted))
    read += events.length
  }
  return found
})

/** A reader that is past the end has read another run of this id, and would miss the start of this one. */
export const checkPosition = ({ sequence }: SwarmStore.RunHead, after: number): Effect.Effect<void, InvalidInput> =>
  after <= sequence
    ? Effect.void
    : new InvalidInput({ message: `The run has ${sequence} events, so none follows event ${after}. Read it from 0.` })
