import * as Effect from "effect/Effect"
import { keyOf, type RunRef } from "../domain/Run.ts"
import { RunDamaged } from "../domain/RunErrors.ts"
import type { SwarmStore } from "../ports/SwarmStore.ts"
import * as Journal from "./Events.ts"

export type ReadBodies = (sequences: ReadonlyArray<number>) => Effect.Effect<ReadonlyArray<string>, Journal.ReadError>

const generationSize = 2 * 1024 * 1024
const entrySize = 64

/** Reads the bodies of one run. It keeps the latest, so that a successor starts without a round trip. */
export class Bodies {
  private readonly store: SwarmStore
  private readonly run: RunRef
  private recent = new Map<number, string>()
  private older = new Map<number, string>()
  private size = 0

  constructor(store: SwarmStore, run: RunRef) {
    this.store = store
    this.run = run
  }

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
    return Effect.flatMap(Journal.bodies(this.store, this.run, missing), (found) => {
      const lost = missing.find((sequence) => !found.has(sequence))
      if (lost !== undefined)
        return new RunDamaged({ ...keyOf(this.run), detail: `the body of event ${lost} is missing` })
      if (found.size <= 1000) found.forEach((body, sequence) => this.keep(sequence, body))
      return Effect.succeed(sequences.map((sequence, index) => kept[index] ?? found.get(sequence) ?? ""))
    })
  }
}
