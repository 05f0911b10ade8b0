import { expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { bounded, Timeouts, timeoutsOn } from "../src/services/Timeouts.ts"

const timeouts = Effect.map(Effect.runtime(), timeoutsOn)

it.effect("timeouts ring in order of time, unless they were cancelled", () =>
  Effect.gen(function* () {
    const [after, rung] = [yield* timeouts, []]
    const cancels = [30, 10, 20, 40 * 24 * 3_600_000].map((millis) => after(millis, () => rung.push(millis)))
    cancels[2]()
    yield* TestClock.adjust(29)
    expect(rung).toEqual([10])
    yield* TestClock.adjust("39 days")
    expect(rung).toEqual([10, 30])
    yield* TestClock.adjust("1 day")
    expect(rung).toHaveLength(3)
  })
)

const hanging = Effect.gen(function* () {
  const [after, call] = [yield* timeouts, { isStopped: false, timeouts: 0 }]
  const counted = (millis, ring) => {
    const cancel = after(millis, ring)
    call.timeouts++
    return () => [(call.timeouts = 0), cancel()]
  }
  const never = () => Effect.onInterrupt(Effect.never, () => Effect.sync(() => (call.isStopped = true)))
  const fiber = yield* Effect.fork(
    Effect.flip(
      Effect.provideService(
        bounded(never, () => 100),
        Timeouts,
        counted
      )
    )
  )
  yield* TestClock.adjust(1)
  expect(call).toEqual({ isStopped: false, timeouts: 1 })
  return { call, fiber }
})

it.effect("a call that never answers is an outage, and is interrupted", () =>
  Effect.gen(function* () {
    const { call, fiber } = yield* hanging
    yield* TestClock.adjust(99)
    expect(yield* Fiber.join(fiber)).toMatchObject({ _tag: "StoreError", transient: true })
    yield* TestClock.adjust(0)
    expect(call).toEqual({ isStopped: true, timeouts: 0 })
  })
)

it.effect("a call ends with its caller, and leaves no timeout", () =>
  Effect.gen(function* () {
    const { call, fiber } = yield* hanging
    yield* Fiber.interrupt(fiber)
    yield* TestClock.adjust(0)
    expect(call).toEqual({ isStopped: true, timeouts: 0 })
  })
)
