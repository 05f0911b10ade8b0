import type { Facet } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import MiniSearch from "minisearch"
import type { Card } from "../rules/Commands.ts"
import { facet } from "../rules/Facet.ts"
import { feedSize } from "../rules/Notes.ts"
import { wordsOf } from "../rules/Text.ts"
import { read } from "./Cards.ts"

interface Index {
  readonly words: MiniSearch<{ readonly id: number; readonly text: string }>
  /** The distinct words. The index can count them only by visiting them all. */
  readonly vocabulary: Set<string>
  readonly turn: Effect.Semaphore
  /** The last event that it has seen. */
  upTo: number
}

/** An index is built from the journal at a run's first search, and goes when its driver does. */
const indexes = new WeakMap<object, Index>()

/** The index takes about 700 bytes for each distinct word. */
const mostWords = 300_000

const newIndex = (): Index => {
  const vocabulary = new Set<string>()
  const words = new MiniSearch({
    fields: ["text"],
    tokenize: (text) => wordsOf(text, true),
    processTerm: (term) => (vocabulary.size <= mostWords && vocabulary.add(term) ? term : null),
    searchOptions: { tokenize: (word) => [word], processTerm: (term) => term, prefix: (term) => term.length >= 3 }
  })
  return { words, vocabulary, turn: Effect.unsafeMakeSemaphore(1), upTo: 0 }
}

const isFull = ({ vocabulary }: Index) => vocabulary.size > mostWords

const tooManyWords = `The events hold more distinct words than the ${mostWords.toLocaleString("en-US")} that can be searched. Query without text, by channel, tags or types.`

const catchUp = Effect.fnUntraced(function* (link: Facet.Link, index: Index) {
  while (!isFull(index)) {
    const cards: ReadonlyArray<Card> = yield* link.ask<ReadonlyArray<Card>>(facet, { _tag: "Feed", after: index.upTo })
    const last = cards.at(-1)
    if (!last) return
    // A pin only repeats the text of what it pins.
    const filled = yield* read(
      link,
      cards.filter(({ type }) => type !== "pinned")
    )
    index.words.addAll(filled.map(({ id, tags = [], text = "" }) => ({ id, text: [text, ...tags].join(" ") })))
    index.upTo = last.id
    if (cards.length < feedSize) return
  }
})

/** Ranks as the index would, but a word at a time: given them all, it holds every word's matches at once. */
const rank = ({ words }: Index, text: string) => {
  const matches = new Map<number, { sum: number; count: number }>()
  for (const word of new Set(wordsOf(text))) {
    for (const { id, score } of words.search(word)) {
      const { count = 0, sum = 0 } = matches.get(id) ?? {}
      matches.set(id, { sum: sum + score, count: count + 1 })
    }
  }
  return Array.from(matches, ([id, { count, sum }]) => ({ id, score: sum * count }))
    .toSorted((a, b) => b.score - a.score || b.id - a.id)
    .map(({ id }) => id)
}

/** The ids of the events that have any of the text's words, best first, and then newest first. A string is a refusal. */
export const search = (link: Facet.Link, text: string): Effect.Effect<Array<number> | string, unknown> => {
  const index = indexes.get(link.run) ?? newIndex()
  indexes.set(link.run, index)
  return Effect.map(index.turn.withPermits(1)(catchUp(link, index)), () =>
    isFull(index) ? tooManyWords : rank(index, text)
  )
}
