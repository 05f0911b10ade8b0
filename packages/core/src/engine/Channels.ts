import * as Effect from "effect/Effect"
import type { Note } from "../domain/Board.ts"
import type { EventOf } from "../domain/Event.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { noteOf } from "../work/Notes.ts"
import { Bodies } from "./Bodies.ts"
import * as Journal from "./Journal.ts"

/** Reads a page of a channel straight from the journal. It needs no fold, so it costs only the events that it spans. */
export const readChannel = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  {
    afterSequence,
    channel,
    limit
  }: { readonly channel: string; readonly afterSequence: number; readonly limit: number }
): Effect.fn.Return<Array<Note>, Journal.ReadError> {
  const found: Array<EventOf<"channel.posted">> = []
  for (let read = afterSequence; read < head.sequence && found.length < limit;) {
    const events = yield* Journal.page(store, head, read)
    for (const event of events) if (event.type === "channel.posted" && event.channel === channel) found.push(event)
    read += events.length
  }
  const notes = found.slice(0, limit)
  const bodies = yield* new Bodies(store, head).read(notes.map(({ sequence }) => sequence))
  return notes.map((event, index) => noteOf(event, bodies[index]))
})
