import { ColonyState } from "@effect-swarm/colony"
import type { InvalidInput, Page, Runs, SwarmStore } from "@effect-swarm/core"
import { matcher, wrapBytes } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Note } from "../contract/Replies.ts"
import type { Backend } from "./Backend.ts"
import * as Journal from "./Journal.ts"
import { badCursor, type Query } from "./Listing.ts"
import * as Reads from "./Reads.ts"

const eventsPerRead = 5000

/** A note has at most 64 KiB. */
const bodiesPerRead = 128

type Filter = { readonly [Field in "channel" | "author" | "kind" | "tag" | "to"]?: string | undefined }

/** A word such as `#78` finds that note and those that cite it, and not `#780`. */
const searcher = (search = "") => {
  const id = /(?<!\S)#\d+(?!\S)/g
  const [ids, matches] = [search.match(id) ?? [], matcher(search.replace(id, ""))]
  return ({ author, channel, data, id: own, kind = "", refs, tags, text, to = "" }: Note) =>
    ids.every((word) => [own, ...refs].includes(Number(word.slice(1))) || new RegExp(`${word}\\b`).test(text)) &&
    matches([text, author, channel, kind, to, ...tags, JSON.stringify(wrapBytes(data)) ?? ""])
}

/** The names under which a channel's notes were posted. In a colony, others may have been merged with it. */
const namesOf = Effect.fnUntraced(function* ({ foldOf, reading }: Backend, head: SwarmStore.RunHead, channel: string) {
  const merged = ColonyState.of(yield* reading(foldOf(head)))?.channels.map(({ aliases, name }) => [name, ...aliases])
  return merged?.find((names) => names.includes(channel)) ?? [channel]
})

/** A page of the board's notes, newest first. It reads the journal backwards, and only as far as it must. */
export const page = Effect.fnUntraced(function* (
  backend: Backend,
  head: SwarmStore.RunHead,
  { channel, cursor, limit = 100, search, tag, ...filter }: Pick<Query, "cursor" | "limit" | "search"> & Filter
): Effect.fn.Return<Page<Note>, Runs.WaitError | InvalidInput> {
  const { reading, runs, store } = backend
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) return yield* badCursor
  const channels = channel === undefined ? undefined : yield* namesOf(backend, head, channel)
  const isFound = search ? searcher(search) : () => true
  const found: Array<Note> = []
  let size = 0
  for (let last = Math.min(Number(cursor ?? Infinity) - 1, head.sequence); last > 0; last -= eventsPerRead) {
    const range = { after: Math.max(last - eventsPerRead, 0), last }
    const all = yield* reading(Journal.select(store, head, ["channel.posted"], range))
    const posts = all.filter(
      (post) =>
        (channels?.includes(post.channel) ?? true) &&
        (tag === undefined || post.tags?.includes(tag)) &&
        (["author", "kind", "to"] as const).every((field) => post[field] === (filter[field] ?? post[field]))
    )
    for (const batch of Arr.chunksOf(posts.toReversed(), bodiesPerRead)) {
      const sequences = batch.map(({ sequence }) => sequence)
      const bodies = yield* reading(runs.bodies(head, sequences))
      for (const [index, { refs = [], sequence: id, tags = [], ...post }] of batch.entries()) {
        const note: Note = Object.assign({ ...post, id, tags, refs, text: "" }, bodies[index])
        if (!isFound(note)) continue
        if (found.length === limit || size > Reads.pageSize) return { items: found, cursor: String(found.at(-1)?.id) }
        found.push(note)
        size += JSON.stringify(wrapBytes(note)).length
      }
    }
  }
  return { items: found }
})
