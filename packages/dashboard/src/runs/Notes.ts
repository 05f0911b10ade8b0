import type { Page, Runs, SwarmStore } from "@effect-swarm/core"
import { wrapBytes } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Note } from "../contract/Replies.ts"
import type { Backend } from "./Backend.ts"
import * as Journal from "./Journal.ts"
import { badCursor, matcher, type Query } from "./Listing.ts"
import * as Reads from "./Reads.ts"

const eventsPerRead = 5000

/** A note has at most 64 KiB. */
const bodiesPerRead = 128

/** A page of the board's notes, newest first. It reads the journal backwards, and only as far as it must. */
export const page = Effect.fnUntraced(function* (
  { reading, runs, store }: Backend,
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
  let size = 0
  for (let last = Math.min(Number(cursor ?? Infinity) - 1, head.sequence); last > 0; last -= eventsPerRead) {
    const range = { after: Math.max(last - eventsPerRead, 0), last }
    const all = yield* reading(Journal.select(store, head, ["channel.posted"], range))
    const posts = all.filter((post) => post.channel === (channel ?? post.channel))
    for (const batch of Arr.chunksOf(posts.toReversed(), bodiesPerRead)) {
      const sequences = batch.map(({ sequence }) => sequence)
      const bodies = yield* reading(runs.bodies(head, sequences))
      for (const [index, { refs = [], sequence: id, tags = [], ...post }] of batch.entries()) {
        const note: Note = Object.assign({ ...post, id, tags, refs, text: "" }, bodies[index])
        if (!matches([note.text, note.author, ...tags])) continue
        if (found.length === limit || size > Reads.pageSize) return { items: found, cursor: String(found.at(-1)?.id) }
        found.push(note)
        size += JSON.stringify(wrapBytes(note)).length
      }
    }
  }
  return { items: found }
})
