import { InvalidInput, Runs, type SwarmStore } from "@effect-swarm/core"
import { summaryOf } from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import * as Predicate from "effect/Predicate"
import type { Unreadable } from "../contract/Replies.ts"
import { Caller, sees } from "../server/Caller.ts"

type Head = SwarmStore.RunHead

export interface Query extends Pick<SwarmStore.ListQuery, "status" | "definition" | "archived" | "attention"> {
  readonly scope?: string
  readonly search?: string | undefined
  readonly cursor?: string | undefined
  readonly limit?: number | undefined
}

export const badCursor = new InvalidInput({
  message: "That is not a cursor. Pass the one that the previous page gave."
})

const positionOf = (cursor: string | undefined) => {
  if (cursor === undefined) return Effect.succeed(undefined)
  const [, createdAt, uid] = /^(\d{1,15})-([\da-f]{32})$/.exec(cursor) ?? []
  return uid === undefined ? Effect.fail(badCursor) : Effect.succeed({ createdAt: Number(createdAt), uid })
}

/** Whether each word of the search is in one of the texts, whatever its case. */
export const matcher = (search = ""): ((texts: ReadonlyArray<string>) => boolean) => {
  const words = search.toLowerCase().match(/\S+/g) ?? []
  return (texts) => words.every((word) => texts.some((text) => text.toLowerCase().includes(word)))
}

const newestFirst = Order.reverse(Order.struct({ createdAt: Order.number, uid: Order.string }))

/** The first `limit` heads that the query and the search both let through. */
const scan = Effect.fnUntraced(function* (store: SwarmStore.SwarmStore, query: SwarmStore.ListQuery, search?: string) {
  const matches = matcher(search)
  const limit = search ? Math.max(query.limit, 1000) : query.limit
  const found: Array<Head> = []
  for (let { after } = query; ; yield* Effect.sleep(0)) {
    const heads = yield* store.list({ ...query, after, limit })
    found.push(...heads.filter(({ definition, runId, scope }) => matches([runId, scope, definition])))
    if (found.length >= query.limit || heads.length < limit) return found.slice(0, query.limit)
    after = heads.at(-1)
  }
})

const cursorAfter = ({ createdAt, uid }: Pick<Head, "createdAt" | "uid">) => `${createdAt}-${uid}`

/** The cursor of a page that starts with this run. */
export const cursorBefore = ({ createdAt, uid }: Head): string =>
  cursorAfter({ createdAt, uid: (BigInt(`0x${uid}`) + 1n).toString(16).padStart(uid.length, "0") })

/** A page of the runs that the caller may see. Only those scopes are read, so not even a cursor tells of another. */
export const heads = Effect.fnUntraced(function* (
  store: SwarmStore.SwarmStore,
  { cursor, limit = 100, scope: asked, search, ...filter }: Query
) {
  const access = yield* Caller
  const query = { ...filter, after: yield* positionOf(cursor), limit: limit + 1 }
  const scopes = asked === undefined ? access.scopes : sees(access, asked) ? [asked] : []
  const queries = scopes === "all" ? [query] : Array.from(new Set(scopes), (scope) => ({ ...query, scope }))
  const found = yield* Effect.forEach(queries, (each) => scan(store, each, search), { concurrency: 4 })
  const sorted = Arr.sort(found.flat(), newestFirst)
  const last = sorted.length > limit ? sorted[limit - 1] : undefined
  return { heads: sorted.slice(0, limit), cursor: last && cursorAfter(last) }
})

/** Nothing if the run has gone, or if it cannot be read. Then it joins `unreadable`, so that it hides no others. */
export const orNoted = <A, E extends Runs.WaitError | InvalidInput>(
  { runId, scope }: Head,
  unreadable: Array<Unreadable>,
  read: Effect.Effect<A, E>
): Effect.Effect<A | undefined, E> =>
  Effect.catchIf(
    read,
    ({ _tag }) => ["RunNotFound", "RunDamaged", "FormatTooNew"].includes(_tag),
    ({ _tag, message }) =>
      Effect.sync(() => void (_tag !== "RunNotFound" && unreadable.push({ scope, runId, message })))
  )

export const reply = <A>(
  items: ReadonlyArray<A>,
  unreadable: ReadonlyArray<Unreadable>,
  cursor: string | undefined
) => ({
  items,
  ...(unreadable.length > 0 && { unreadable }),
  ...(cursor !== undefined && { cursor })
})

export const page = Effect.fnUntraced(function* (store: SwarmStore.SwarmStore, query: Query) {
  const listed = yield* heads(store, query)
  const unreadable: Array<Unreadable> = []
  const items = yield* Effect.forEach(listed.heads, (head) => orNoted(head, unreadable, summaryOf(head)))
  return reply(items.filter(Predicate.isNotUndefined), unreadable, listed.cursor)
})
