import { expect, it } from "@effect/vitest"
import { Chunk, Effect, Fiber, TestClock } from "effect"
import { Timers } from "../src/services/Timeouts.ts"

const sleeps = Effect.map(Effect.zipRight(TestClock.adjust(0), TestClock.sleeps()), Chunk.size)

it.effect("timers ring in order of time, unless they were cancelled", () =>
  Effect.gen(function* () {
    const [timers, rung] = [yield* Timers.make, []]
    const cancels = [30, 10, 20, 40 * 24 * 3_600_000].map((millis) => timers.after(millis, () => rung.push(millis)))
    cancels[2]()
    yield* TestClock.adjust(29)
    expect(rung).toEqual([10])
    yield* TestClock.adjust("39 days")
    expect(rung).toEqual([10, 30])
    yield* TestClock.adjust("1 day")
    expect(rung).toHaveLength(3)
  })
)

it.effect("a call that never answers is an outage, and is interrupted", () =>
  Effect.gen(function* () {
    const timers = yield* Timers.make
    let stopped = false
    const call = Effect.onInterrupt(Effect.never, () => Effect.sync(() => (stopped = true)))
    const fiber = yield* Effect.fork(Effect.flip(timers.bounded(call, 100)))
    yield* TestClock.adjust(100)
    expect(yield* Fiber.join(fiber)).toMatchObject({ _tag: "StoreError", transient: true })
    expect([stopped, yield* sleeps]).toEqual([true, 0])
  })
)
