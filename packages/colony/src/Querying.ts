import { InvalidInput, type Page, type RunKey, type Runs } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { check, withoutUndefined } from "./Checks.ts"
import { find } from "./log/Find.ts"
import type { Body, Log } from "./log/Log.ts"
import { type Index, newIndex } from "./log/Search.ts"
import type { Card } from "./rules/Commands.ts"
import { facet } from "./rules/Facet.ts"
import { feed, select } from "./rules/Queries.ts"
import { ItemTypes } from "./rules/Schemas.ts"
import { type Calls, noColony, validated } from "./Steering.ts"
import type { LogEntry, Query } from "./Types.ts"

const { Boolean: Flag, String: Text, optional } = Schema

/** The last event that the first page could see, and the last that the page before gave. */
const Cursor = Text.pipe(
  Schema.pattern(/^\d{1,15}-\d{1,15}$/, { message: () => "Expected the cursor of the page before" })
)

const Given = Schema.Struct({
  text: optional(Text),
  channel: optional(Text),
  author: optional(Text),
  to: optional(Text),
  kind: optional(Text),
  types: optional(ItemTypes),
  tags: optional(Schema.Array(Text)),
  afterSequence: optional(Schema.NonNegativeInt),
  unclaimed: optional(Flag),
  pinned: optional(Flag),
  limit: optional(Schema.Int.pipe(Schema.between(1, 1000))),
  cursor: optional(Cursor)
})

/** An index lasts as long as the handle or key that it was built for, so later pages and searches read only what is new. */
const indexes = new WeakMap<RunKey, { readonly run: string; readonly upTo: number; readonly index: Index }>()

/** Later events would change the ranking, and after a prune the same key may name another run. */
const indexFor = (key: RunKey, foundedAt: number | undefined, upTo: number) => {
  const run = JSON.stringify([key.scope, key.runId, foundedAt])
  const kept = indexes.get(key)
  const index = kept?.run === run && kept.upTo <= upTo ? kept.index : newIndex()
  indexes.set(key, { run, upTo, index })
  return index
}

const entryOf = (card: Card, data: unknown, timestamp = 0): LogEntry => {
  const { author, channel, duplicate_of: duplicateOf, id, kind, refs = [], tags = [], text = "", to, type } = card
  return {
    id,
    type,
    timestamp,
    ...withoutUndefined({ author, channel, to, kind, duplicateOf }),
    tags,
    refs,
    claimedBy: card.claimed_by ?? [],
    pinned: card.pinned ?? false,
    text,
    ...(data !== undefined && { data })
  }
}

/** Puts the agents' query to a fold of the journal, so it needs no driver and writes nothing. */
export const query = Effect.fnUntraced(function* (
  calls: Pick<Calls, "fold" | "bodies">,
  key: RunKey,
  given: Query = {}
): Effect.fn.Return<Page<LogEntry>, Runs.LookupError> {
  const options = yield* validated(() => check(Given, given, "The query"))
  const { afterSequence: since, channel, cursor, limit = 100, ...rest } = options
  const run = yield* calls.fold(key)
  const state = run.facet(facet)
  if (state?.goal === undefined) return yield* noColony(key)
  const [upTo = run.sequence, last] = cursor?.split("-").map(Number) ?? []
  const log: Log<Runs.LookupError> = {
    select: (wanted) => Effect.sync(() => select(state, wanted, run)),
    feed: (after) => Effect.sync(() => feed(state, after, run).filter(({ id }) => id <= upTo)),
    bodies: (sequences) => Effect.map(calls.bodies(key, sequences), (bodies) => bodies as Array<Body | undefined>)
  }
  const index = indexFor(key, state.items[0]?.timestamp, upTo)
  const channels = channel === undefined ? undefined : [channel]
  const found = yield* find(log, index, { ...rest, channels, since, last, limit })
  if (typeof found === "string") return yield* new InvalidInput({ message: found })
  const items = found.events.map(({ card, data }) => entryOf(card, data, state.itemsById.get(card.id)?.timestamp))
  return { items, ...(found.more && { cursor: `${upTo}-${items.at(-1)?.id}` }) }
})
