import { InvalidInput, type Page, type Runs, type SwarmStore } from "@effect-swarm/core"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import { Caller, sees } from "../server/Caller.ts"

type Head = SwarmStore.RunHead

export interface Query extends Pick<
  SwarmStore.ListQuery,
  "scope" | "status" | "definition" | "archived" | "attention"
> {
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

/**
 * What `show` makes of a page of the runs that the caller may see. Only those scopes are read, so not even a cursor
 * tells of another. A run that cannot be read is logged and left out, so that it hides no others.
 */
export const page = Effect.fnUntraced(function* <A, E extends Runs.WaitError | InvalidInput>(
  store: SwarmStore.SwarmStore,
  { cursor, limit = 100, scope: asked, search, ...filter }: Query,
  show: (head: Head) => Effect.Effect<ReadonlyArray<A>, E>
): Effect.fn.Return<Page<A>, E | SwarmStore.Failure | InvalidInput> {
  const access = yield* Caller
  const everyScope = access.scopes === "all" ? [undefined] : new Set(access.scopes)
  const scopes: Iterable<string | undefined> = asked === undefined ? everyScope : sees(access, asked) ? [asked] : []
  const query = { ...filter, after: yield* positionOf(cursor), limit: limit + 1 }
  const found = yield* Effect.forEach(scopes, (scope) => scan(store, { ...query, scope }, search), { concurrency: 4 })
  const heads = Arr.sort(found.flat(), newestFirst)
  const shown = yield* Effect.forEach(heads.slice(0, limit), (head) =>
    Effect.catchIf(
      show(head),
      ({ _tag }) => ["RunNotFound", "RunDamaged", "FormatTooNew"].includes(_tag),
      ({ message }) => Effect.as(Effect.logWarning(`The dashboard leaves a run out of a list. ${message}`), [])
    )
  )
  const last = heads.length > limit ? heads[limit - 1] : undefined
  return { items: shown.flat(), ...(last && { cursor: `${last.createdAt}-${last.uid}` }) }
})
