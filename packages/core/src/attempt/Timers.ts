// An Effect handler's own timers, as in `Effect.timeout`. One that runs beside a step or a wait goes on record as it fires
// or as the handler parks. Otherwise parking would lose it, and a later pass would see another winner.
import type { Clock } from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Time from "../domain/Time.ts"
import type { Pass } from "./Pass.ts"
import { wait } from "./Waits.ts"

export class Timers {
  /** The latest step or wait that the handler asked for. A timer is known by that, its length and its count. */
  private latest: string | undefined
  private readonly counts = new Map<number, number>()
  /** Each hurries a timer that is only in memory. */
  private readonly running = new Set<Effect.Latch>()
  private readonly passEnded = Effect.unsafeMakeLatch()

  constructor(private readonly pass: Pass) {}

  follow(name: string): void {
    this.latest = name
    if (this.counts.size > 0) this.counts.clear()
  }

  /** Has those that are only in memory go on record, and says whether there were any. */
  record(): boolean {
    const { running } = this
    const hadAny = running.size > 0
    for (const hurry of running) void (running.delete(hurry) && hurry.unsafeOpen())
    return hadAny
  }

  close(): void {
    this.passEnded.unsafeOpen()
  }

  private nameFor(millis: number) {
    const count = (this.counts.get(millis) ?? 0) + 1
    this.counts.set(millis, count)
    const place = this.latest === undefined ? "" : ` after ${JSON.stringify(this.latest)}`
    return `timer ${count} of ${Time.show(millis)}${place}`
  }

  sleep(clock: Clock, millis: number): Effect.Effect<void> {
    const { latest, pass, running } = this
    const [name, until] = [this.nameFor(millis), clock.unsafeCurrentTimeMillis() + millis]
    const left = () => Math.max(0, until - clock.unsafeCurrentTimeMillis())
    const inMemory = Effect.suspend(() => clock.sleep(Duration.millis(left())))
    const onRecord = Effect.suspend(() => {
      if (pass.isOver) return inMemory
      const ended = Effect.withClock(Effect.orDie(wait(pass, name, { after: left(), isTimer: true })), clock)
      // A fiber that the handler forked may outlive it.
      return Effect.asVoid(Effect.raceFirst(ended, this.passEnded.whenOpen(inMemory)))
    })
    if (pass.knows(name)) return onRecord
    const hurry = Effect.unsafeMakeLatch()
    const fired = Effect.acquireUseRelease(
      Effect.sync(() => running.add(hurry)),
      () => Effect.raceFirst(Effect.as(inMemory, true), Effect.as(hurry.await, false)),
      () => Effect.sync(() => running.delete(hurry))
    )
    return Effect.flatMap(fired, (isDue) =>
      isDue && !pass.isWaiting && latest === this.latest ? Effect.void : onRecord
    )
  }
}

/** The clock that a handler's Effect runs on. */
export const handlerClock = (clock: Clock, passOf: () => Pass | undefined): Clock => {
  const sleep: Clock["sleep"] = (duration) =>
    Effect.suspend(() => {
      const [pass, millis] = [passOf(), Duration.toMillis(duration)]
      return pass && !pass.isOver && millis < Infinity ? pass.timers.sleep(clock, millis) : clock.sleep(duration)
    })
  return Object.assign(Object.create(clock), { sleep })
}
