import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import type { AnyEvent, RunEvent } from "../domain/Event.ts"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { type ReadError, RunDamaged } from "../domain/RunErrors.ts"
import * as Value from "../values/Value.ts"
import { Journal } from "./Journal.ts"

export type ReadBodies = (sequences: ReadonlyArray<number>) => Effect.Effect<ReadonlyArray<string>, ReadError>

const isReadable = (body: string) => {
  try {
    Value.decode(body)
    return true
  } catch {
    return false
  }
}

/** Checks each body as it comes from the store, so that no reader has to. */
const fetch = Effect.fnUntraced(function* (journal: Journal, run: RunRef, sequences: ReadonlyArray<number>) {
  const found = new Map<number, string>()
  for (const chunk of Arr.chunksOf(sequences, 1000)) {
    for (const [sequence, text] of Arr.zip(chunk, yield* journal.bodies(run, chunk))) {
      if (text === undefined) continue
      if (!isReadable(text))
        return yield* new RunDamaged({ ...keyOf(run), detail: `the body of event ${sequence} cannot be read` })
      found.set(sequence, text)
    }
  }
  return found
})

/** The bodies of these events, by sequence. An event without one is left out. */
export const bodiesOf = (run: RunRef, events: ReadonlyArray<{ readonly sequence: number }>) =>
  Effect.flatMap(Journal, (journal) => fetch(journal, run, events.map(Struct.get("sequence"))))

const generationSize = 2 * 1024 * 1024
const entrySize = 64

/** Reads the bodies of one run. It keeps the latest, so that a successor starts without a round trip. */
export class Bodies {
  private recent = new Map<number, string>()
  private older = new Map<number, string>()
  private size = 0

  constructor(
    private readonly journal: Journal,
    private readonly run: RunRef
  ) {}

  keep(sequence: number, body: string): void {
    if (body.length > generationSize) return
    if (this.size > generationSize) {
      this.older = this.recent
      this.recent = new Map()
      this.size = 0
    }
    this.recent.set(sequence, body)
    this.size += body.length + entrySize
  }

  private find(sequences: ReadonlyArray<number>) {
    return sequences.map((sequence) => this.recent.get(sequence) ?? this.older.get(sequence))
  }

  /** The bodies, if all of them are kept. */
  atHand(sequences: ReadonlyArray<number>): ReadonlyArray<string> | undefined {
    const kept = this.find(sequences)
    return kept.every((body) => body !== undefined) ? kept : undefined
  }

  /** Every one of these events must have a body. */
  readonly read: ReadBodies = (sequences) => {
    const kept = this.find(sequences)
    if (kept.every((body) => body !== undefined)) return Effect.succeed(kept)
    const missing = sequences.filter((_, index) => kept[index] === undefined)
    return Effect.flatMap(fetch(this.journal, this.run, missing), (found) => {
      const lost = missing.find((sequence) => !found.has(sequence))
      if (lost !== undefined)
        return new RunDamaged({ ...keyOf(this.run), detail: `the body of event ${lost} is missing` })
      if (found.size <= 1000) found.forEach((body, sequence) => this.keep(sequence, body))
      return Effect.succeed(sequences.map((sequence, index) => kept[index] ?? found.get(sequence) ?? ""))
    })
  }
}

/** How many events to read at a time, for a reader that wants their bodies. */
export const bodiesPerPage = 64

export const withBodies = (run: RunRef, page: ReadonlyArray<AnyEvent>) =>
  Effect.map(bodiesOf(run, page), (found) =>
    page.map((event): RunEvent => {
      const body = found.get(event.sequence)
      return body === undefined ? event : { ...event, body: Value.decode(body) }
    })
  )
