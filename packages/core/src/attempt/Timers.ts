// The timers of one pass of an Effect handler: their names, and those that are only in memory.
import * as Effect from "effect/Effect"
import * as Time from "../domain/Time.ts"
import type { Recall } from "./Recall.ts"

/**
 * It is named by its length and by the steps or waits that the handler asked for just before and just after it began. A
 * later pass knows it by either, so a deploy may change the code on one side.
 */
export interface Timer {
  readonly length: string
  readonly after: string
  before: string
  /** What an earlier pass put it on record as. */
  known: string | undefined
  readonly recalled: Effect.Latch
}

export const nameOf = ({ after, before, known, length }: Timer): string => known ?? length + after + before

const parts = /^(timer [^"]+?)( after "(?:[^"\\]|\\.)*")?( before ".*")?$/s

export class Timers {
  /** The latest step or wait that the handler asked for. */
  latest: string | undefined
  readonly passEnded = Effect.unsafeMakeLatch()
  private readonly counts = new Map<number, number>()
  private readonly running = new Set<Timer>()
  /** The names on record, by their length with one side. */
  private readonly recorded = new Map<string, string>()
  private readonly unclaimed = new Set<string>()

  constructor({ byName }: Recall) {
    for (const [name, { _tag, step }] of byName) {
      if (step.kind !== "timer" || _tag === "Forgotten") continue
      const [, length = "", after = "", before] = parts.exec(name) ?? []
      this.unclaimed.add(name)
      for (const side of before ? [after, before] : [after]) this.recorded.set(length + side, name)
    }
  }

  private take(key: string) {
    const name = this.recorded.get(key)
    return name !== undefined && this.unclaimed.delete(name) ? name : undefined
  }

  follow(name: string): void {
    this.latest = name
    if (this.counts.size > 0) this.counts.clear()
    for (const timer of this.running) {
      if (timer.before) continue
      timer.before = ` before ${JSON.stringify(name)}`
      timer.known = this.take(timer.length + timer.before)
      if (timer.known) timer.recalled.unsafeOpen()
    }
  }

  begin(millis: number): Timer {
    const count = (this.counts.get(millis) ?? 0) + 1
    this.counts.set(millis, count)
    const length = `timer ${count} of ${Time.show(millis)}`
    const after = this.latest === undefined ? "" : ` after ${JSON.stringify(this.latest)}`
    return { length, after, before: "", known: this.take(length + after), recalled: Effect.unsafeMakeLatch() }
  }

  /** Sleeps until it is over or must go on record, and says whether it is over. */
  run(timer: Timer, sleep: Effect.Effect<void>): Effect.Effect<boolean> {
    return Effect.acquireUseRelease(
      Effect.sync(() => this.running.add(timer)),
      () => Effect.raceFirst(Effect.as(sleep, true), Effect.as(timer.recalled.await, false)),
      () => Effect.sync(() => this.running.delete(timer))
    )
  }

  /** Says whether any was running. */
  recall(): boolean {
    const running = [...this.running]
    this.running.clear()
    for (const { recalled } of running) recalled.unsafeOpen()
    return running.length > 0
  }
}
