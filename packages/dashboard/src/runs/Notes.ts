import type { Page, Runs, SwarmStore } from "@effect-swarm/core"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Note } from "../contract/Replies.ts"
import type { Backend } from "./Backend.ts"
import * as Journal from "./Journal.ts"
import { badCursor, matcher, type Query } from "./Listing.ts"

const eventsPerRead = 5000
const bodiesPerRead = 250

/** A page of the board's notes, newest first. It reads the journal backwards, and only as far as it must. */
export const page = Effect.fnUntraced(function* (
  { runs, store }: Backend,
  head: SwarmStore.RunHead,
  {
    channel,
    cursor,
    limit = 100,
    search
  }: Pick<Query, "cursor" | "limit" | "search"> & { readonly channel?: string | undefined }
): Effect.fn.Return<Page<Note>, Runs.LookupError> {
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) return yield* badCursor
  const matches = matcher(search)
  const found: Array<Note> = []
  for (let end = Math.min(Number(cursor ?? Infinity) - 1, head.sequence); end > 0; end -= eventsPerRead) {
    const events = yield* Journal.read(store, head, Math.max(end - eventsPerRead, 0), Math.min(end, eventsPerRead))
    const posts = events
      .filter((event) => event.type === "channel.posted")
      .filter((post) => post.channel === (channel ?? post.channel))
    for (const batch of Arr.chunksOf(posts.toReversed(), bodiesPerRead)) {
      const bodies = yield* runs.bodies(
        head,
        batch.map(({ sequence }) => sequence)
      )
      const notes = batch.map(({ refs = [], sequence: id, tags = [], ...post }, index): Note =>
        Object.assign({ ...post, id, tags, refs, text: "" }, bodies[index])
      )
      found.push(...notes.filter(({ author, tags, text }) => matches([text, author, ...tags])))
      if (found.length > limit) return { items: found.slice(0, limit), cursor: String(found[limit - 1]?.id) }
    }
    yield* Effect.sleep(0)
  }
  return { items: found }
})
