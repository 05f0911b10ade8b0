import * as Effect from "effect/Effect"
import type { Facet } from "../domain/Facet.ts"
import type { ListQuery, RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { isPartialCopy } from "../values/Formats.ts"
import { goalOf } from "./Summaries.ts"
import { orNoted, type Unreadable } from "./Unreadable.ts"

/** Whether each word of the search is in one of the texts, whatever its case. */
export const matcher = (search = ""): ((texts: ReadonlyArray<string>) => boolean) => {
  const words = search.toLowerCase().match(/\S+/g) ?? []
  return (texts) => {
    const lowered = texts.map((text) => text.toLowerCase())
    return words.every((word) => lowered.some((text) => text.includes(word)))
  }
}

const pageSize = 1000

/** Visits the heads that the query lets through, newest first, until `visit` gives true. */
export const scanHeads = Effect.fnUntraced(function* <E, R>(
  list: SwarmStore["list"],
  query: Omit<ListQuery, "limit">,
  visit: (head: RunHead) => Effect.Effect<boolean | void, E, R>
) {
  for (let { after } = query; ; yield* Effect.sleep(0)) {
    const heads = yield* list({ ...query, after, limit: pageSize })
    for (const head of heads) if ((yield* visit(head)) === true) return
    if (heads.length < pageSize) return
    after = heads.at(-1)
  }
})

/** The first `limit` heads that the query lets through, and that have the search in their id, scope, definition or goal. */
export const findHeads = Effect.fnUntraced(function* (
  list: SwarmStore["list"],
  query: ListQuery,
  search: string | undefined,
  facets: ReadonlyArray<Facet>
) {
  const listed = search ? undefined : yield* list(query)
  if (listed && !listed.some(isPartialCopy)) return listed
  const matches = matcher(search)
  const isFound = (head: RunHead) => {
    if (isPartialCopy(head)) return Effect.succeed(false)
    const names = [head.runId, head.scope, head.definition]
    if (matches(names)) return Effect.succeed(true)
    // A goal that cannot be read may match, so its run is passed on for the list to note.
    const unreadable: Array<Unreadable> = []
    return Effect.map(
      orNoted(head, unreadable, goalOf(head, facets)),
      (goal = "") => unreadable.length > 0 || matches([...names, goal])
    )
  }
  const found: Array<RunHead> = []
  yield* scanHeads(list, query, (head) => Effect.map(isFound(head), (is) => is && found.push(head) === query.limit))
  return found
})
