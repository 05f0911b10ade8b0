import { InvalidInput, Journal, Runs, type SwarmStore } from "@effect-swarm/core"
import {
  findHeads,
  isAbandoned,
  labelsOf,
  readEach,
  scanHeads,
  scheduleInfoOf,
  validated
} from "@effect-swarm/core/internal"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import { scopesOf } from "../server/Caller.ts"
import type { Backend } from "./Backend.ts"
import { summaryOf, withOverdue } from "./Summaries.ts"

type Head = SwarmStore.RunHead

export interface Query extends Pick<SwarmStore.ListQuery, "status" | "definition" | "archived" | "labels"> {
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

const newestFirst = Order.reverse(Order.struct({ createdAt: Order.number, uid: Order.string }))

type Find = (query: SwarmStore.ListQuery) => Effect.Effect<ReadonlyArray<Head>, Runs.LookupError>

/** Visits the runs that the query lets through, newest first, until it has seen `most`. */
const scan = (
  store: SwarmStore.SwarmStore,
  query: Omit<SwarmStore.ListQuery, "limit">,
  most: number,
  visit: (head: Head) => void
) => {
  let seen = 0
  return scanHeads(store.list, query, (head) => {
    visit(head)
    return Effect.succeed(++seen === most)
  })
}

/** The runs that wait for a person, or have lost their driver. No index has the latter. */
export const needingAttention =
  ({ store }: Backend): Find =>
  (query) =>
    Effect.gen(function* () {
      const found = [...(yield* store.list({ ...query, attention: true }))]
      yield* scan(store, { ...query, status: "running" }, 5000, (head) => isAbandoned(head) && found.push(head))
      return [...new Map(found.map((head) => [head.uid, head])).values()]
    })

/** One query for each scope that the caller may see, so that not even a cursor tells of another. */
const queriesFor = <Q extends object>(query: Q, asked?: string) =>
  Effect.map(scopesOf(asked), (scopes) => scopes?.map((scope) => ({ ...query, scope })) ?? [query])

export const definitions = Effect.fnUntraced(function* ({ reading, store }: Backend) {
  const names = new Set<string>()
  for (const query of yield* queriesFor({}))
    yield* reading(scan(store, query, 50_000, ({ definition }) => names.add(definition)))
  return { items: [...names].toSorted() }
})

const cursorAfter = ({ createdAt, uid }: Pick<Head, "createdAt" | "uid">) => `${createdAt}-${uid}`

/** The cursor of a page that starts with this run. */
export const cursorBefore = ({ createdAt, uid }: Head): string =>
  cursorAfter({ createdAt, uid: (BigInt(`0x${uid}`) + 1n).toString(16).padStart(uid.length, "0") })

/** A page of the runs that the caller may see. */
export const heads = Effect.fnUntraced(function* (
  find: Find,
  { cursor, limit = 100, scope, ...filter }: Omit<Query, "search">
) {
  const queries = yield* queriesFor({ ...filter, after: yield* positionOf(cursor), limit: limit + 1 }, scope)
  const found = yield* Effect.forEach(queries, find, { concurrency: 4 })
  const sorted = Arr.sort(found.flat(), newestFirst)
  const last = sorted.length > limit ? sorted[limit - 1] : undefined
  return { heads: sorted.slice(0, limit), cursor: last && cursorAfter(last) }
})

export const page = Effect.fnUntraced(function* (backend: Backend, { search, ...query }: Query) {
  const { facets, journal, store } = backend
  const labels = yield* validated(() => labelsOf(query.labels))
  const find: Find = (each) =>
    Effect.provideService(findHeads(store.list, each, search, facets), Journal.Journal, journal)
  const [listed, now] = [
    yield* heads(find, { ...query, labels: labels && Object.fromEntries(labels) }),
    yield* store.now
  ]
  return yield* readEach(listed, (head) => summaryOf(backend, head, now))
})

/** One that is being removed is no longer `running`. */
export const schedules = Effect.fnUntraced(function* (
  { store }: Backend,
  query: Pick<Query, "scope" | "definition" | "cursor" | "limit">
) {
  const listed = yield* heads((each) => store.list({ ...each, kind: "schedule", status: "running" }), query)
  const now = yield* store.now
  return yield* readEach(listed, (head) => Effect.map(scheduleInfoOf(head), (info) => withOverdue(info, now)))
})
