// The clock of an Effect handler. A timer that runs beside a step or a wait, as `Effect.timeout`'s does, goes on record as it
// fires or as the handler parks. Otherwise parking would lose it, and a later pass would see another winner.
import type { Clock } from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Pass } from "./Pass.ts"
import { nameOf } from "./Timers.ts"
import { wait } from "./Waits.ts"

const sleepIn = (pass: Pass, clock: Clock, millis: number): Effect.Effect<void> => {
  const { timers } = pass
  const [{ latest }, timer, until] = [timers, timers.begin(millis), clock.unsafeCurrentTimeMillis() + millis]
  const left = () => Math.max(0, until - clock.unsafeCurrentTimeMillis())
  const inMemory = Effect.suspend(() => clock.sleep(Duration.millis(left())))
  const onRecord = Effect.suspend(() => {
    if (pass.isOver) return inMemory
    const ended = Effect.withClock(Effect.orDie(wait(pass, nameOf(timer), { after: left(), isTimer: true })), clock)
    // A fiber that the handler forked may outlive it.
    return Effect.asVoid(Effect.raceFirst(ended, timers.passEnded.whenOpen(inMemory)))
  })
  if (timer.known) return onRecord
  return Effect.flatMap(timers.run(timer, inMemory), (isOver) =>
    isOver && !pass.isWaiting && latest === timers.latest ? Effect.void : onRecord
  )
}

export const handlerClock = (clock: Clock, passOf: () => Pass | undefined): Clock => {
  const sleep: Clock["sleep"] = (duration) =>
    // Parking waits for one that can't be interrupted, so that is never lost.
    Effect.checkInterruptible((isInterruptible) => {
      const [pass, millis] = [isInterruptible && passOf(), Duration.toMillis(duration)]
      return pass && !pass.isOver && millis < Infinity ? sleepIn(pass, clock, millis) : clock.sleep(duration)
    })
  return Object.assign(Object.create(clock), { sleep })
}
