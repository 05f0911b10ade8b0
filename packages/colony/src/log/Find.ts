import * as Effect from "effect/Effect"
import type { Query } from "../rules/Commands.ts"
import { type Log, read } from "./Log.ts"
import { type Index, search } from "./Search.ts"

export interface Wanted extends Omit<Query, "among"> {
  readonly text?: string | undefined
}

/** Answers a query, for an agent or for the host, with whole texts. A string is a refusal. */
export const find = Effect.fnUntraced(function* <E>(log: Log<E>, index: Index, { text, ...query }: Wanted) {
  const among = text?.trim() ? yield* search(log, index, text) : undefined
  if (typeof among === "string") return among
  const cards = yield* log.select({ ...query, among })
  if (typeof cards === "string") return cards
  return { events: yield* read(log, cards.slice(0, query.limit)), more: cards.length > query.limit }
})
