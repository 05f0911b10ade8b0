// A worker drives a run that is suspected of killing its workers alone, so that no other is cut off with it.
import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Turn } from "../ports/SwarmStore.ts"
import type { Trial } from "../scheduler/Job.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import { elapsedOn } from "../services/Timeouts.ts"

export class Suspects {
  /** The trial under way. Its time starts again as its run is let begin. */
  private current: { readonly since: number; until: number } | undefined
  /** Other runs get as much time after a trial as it took, or a few suspects could hold up a fleet. */
  private restsUntil = 0

  /** `others` gives the worker's drivers, and `changed` is called when it may claim again. */
  constructor(
    private readonly clock: Clock,
    private readonly others: () => ReadonlyArray<Driver>,
    private readonly changed: () => void
  ) {}

  private get now() {
    return elapsedOn(this.clock)
  }

  get isOnTrial(): boolean {
    if (this.current && this.now >= this.current.until) this.end()
    return this.current !== undefined
  }

  get policy(): Turn["suspects"] {
    return this.now < this.restsUntil ? "skip" : "alone"
  }

  /** Follows a round in which the worker found nothing else to do. */
  endRest(): void {
    if (this.now < this.restsUntil) this.changed()
    this.restsUntil = 0
  }

  private end() {
    if (!this.current) return
    this.restsUntil = 2 * this.now - this.current.since + 1
    this.current = undefined
    this.changed()
  }

  /** The others get `limit` milliseconds to reach the end of a step, and then the suspect has the worker for as long. */
  readonly trialOf = (limit: number): Trial => {
    const [trial, others] = [{ since: this.now, until: this.now + 2 * limit }, this.others()]
    this.current = trial
    const left = Effect.forEach(others, (driver) => Effect.exit(driver.done), { discard: true })
    const admitted = Effect.suspend(() => {
      for (const driver of others) driver.leave("parking")
      return Effect.map(Effect.timeoutOption(left, limit), (ended) => {
        trial.until = this.now + limit
        return Option.isSome(ended)
      })
    })
    return { admitted, end: () => void (this.current === trial && this.end()) }
  }
}
