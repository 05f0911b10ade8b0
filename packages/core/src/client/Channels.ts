import * as Effect from "effect/Effect"
import type { Note } from "../domain/Board.ts"
import type { EventOf } from "../domain/Event.ts"
import type { InvalidInput } from "../domain/RunErrors.ts"
import type { RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { notesOf } from "../values/Notes.ts"
import { Bodies } from "../services/Bodies.ts"
import * as Journal from "../services/Events.ts"

/** Reads a channel straight from the journal. It needs no fold, so it costs only the events that it spans. */
export const readChannel = Effect.fnUntraced(function* (
  store: SwarmStore,
  head: RunHead,
  {
    afterSequence,
    channel,
    limit = Infinity
  }: { readonly channel: string; readonly afterSequence: number; readonly limit?: number | undefined }
): Effect.fn.Return<Array<Note>, Journal.ReadError | InvalidInput> {
  const found: Array<EventOf<"channel.posted">> = []
  for (let read = afterSequence; read < head.sequence && found.length < limit;) {
    const events = yield* Journal.page(store, head, read)
    for (const event of events) if (event.type === "channel.posted" && event.channel === channel) found.push(event)
    read += events.length
  }
  return yield* notesOf(found.slice(0, limit), new Bodies(store, head).read)
})
