// The timers of one pass of an Effect handler: their names, and those that are only in memory.
import * as Effect from "effect/Effect"
import * as Time from "../domain/Time.ts"

export class Timers {
  /** The latest step or wait that the handler asked for. */
  latest: string | undefined
  readonly passEnded = Effect.unsafeMakeLatch()
  private readonly counts = new Map<number, number>()
  private readonly running = new Set<Effect.Latch>()

  follow(name: string): void {
    this.latest = name
    if (this.counts.size > 0) this.counts.clear()
  }

  /** A later pass comes to the same name, whatever code was added before `latest`. */
  nameFor(millis: number): string {
    const count = (this.counts.get(millis) ?? 0) + 1
    this.counts.set(millis, count)
    const place = this.latest === undefined ? "" : ` after ${JSON.stringify(this.latest)}`
    return `timer ${count} of ${Time.show(millis)}${place}`
  }

  /** Sleeps until it is over or `recall` is called, and says whether it is over. */
  run(sleep: Effect.Effect<void>): Effect.Effect<boolean> {
    const recalled = Effect.unsafeMakeLatch()
    return Effect.acquireUseRelease(
      Effect.sync(() => this.running.add(recalled)),
      () => Effect.raceFirst(Effect.as(sleep, true), Effect.as(recalled.await, false)),
      () => Effect.sync(() => this.running.delete(recalled))
    )
  }

  /** Says whether any was running. */
  recall(): boolean {
    const running = [...this.running]
    this.running.clear()
    for (const recalled of running) recalled.unsafeOpen()
    return running.length > 0
  }
}
