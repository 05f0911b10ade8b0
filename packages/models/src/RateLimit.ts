import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { RateLimit } from "./Options.ts"

type Limiter = <A, E>(call: Effect.Effect<A, E>) => Effect.Effect<A, E>

// Effect's RateLimiter lives in a scope, and this limit has to outlive every layer and run that uses it.
const slidingWindow = (requests: number, millis: number): Effect.Effect<void> => {
  const starts: Array<number> = []
  const turn = Effect.unsafeMakeSemaphore(1)
  return turn.withPermits(1)(
    Effect.gen(function* () {
      const wait = (starts.at(-requests) ?? -Infinity) + millis - (yield* Clock.currentTimeMillis)
      if (wait > 0) yield* Effect.sleep(Math.min(wait, millis))
      if (starts.push(yield* Clock.currentTimeMillis) > requests) starts.shift()
    })
  )
}

const limiters = new Map<string, Limiter>()

/** The process's one limiter for this name and limit. A call that is interrupted while it waits uses up nothing. */
export const limiterFor = (name: ReadonlyArray<string | undefined>, limit: RateLimit): Limiter => {
  const { requests, concurrency = Infinity } = limit
  const millis = Duration.toMillis(limit.per ?? "1 minute")
  const key = JSON.stringify([name, requests, millis, concurrency])
  const existing = limiters.get(key)
  if (existing !== undefined) return existing
  const admit = requests === undefined ? Effect.void : slidingWindow(requests, millis)
  const slots = Effect.unsafeMakeSemaphore(concurrency)
  const limiter: Limiter = (call) => slots.withPermits(1)(Effect.zipRight(admit, call))
  limiters.set(key, limiter)
  return limiter
}
