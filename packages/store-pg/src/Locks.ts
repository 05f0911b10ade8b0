// A statement gives up on a lock that is not soon free. These keep those that then wait on from filling the pool.
import type { RunKey, StoreError, SwarmStore } from "@effect-swarm/core"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isLockTimeout } from "./Faults.ts"

/** Lets those that wait for a permit go first, whatever clock the application runs on. */
const pause = Effect.withClock(Effect.sleep("5 millis"), Clock.make())

/** Repeats each statement for as long as it meets a lock. All that do take turns on two connections. */
export const makeWaiter = () => {
  const { withPermits } = Effect.unsafeMakeSemaphore(2)
  return <A>(statement: Effect.Effect<A, StoreError>): Effect.Effect<A, StoreError> => {
    const again = Effect.zipRight(pause, withPermits(1)(statement))
    return Effect.catchIf(statement, isLockTimeout, () => Effect.retry(again, { while: isLockTimeout }))
  }
}

export type Gate = <A, E>(key: string, call: Effect.Effect<A, E>) => Effect.Effect<A, E>

/** Lets four calls with the same key be under way. They need the same lock, so more would only hold connections. */
export const makeGate = (): Gate => {
  const gates = new Map<string, { readonly semaphore: Effect.Semaphore; calls: number }>()
  const enter = (key: string) => {
    const gate = gates.get(key) ?? { semaphore: Effect.unsafeMakeSemaphore(4), calls: 0 }
    gates.set(key, gate)
    gate.calls++
    return gate
  }
  return (key, call) =>
    Effect.acquireUseRelease(
      Effect.sync(() => enter(key)),
      ({ semaphore }) => semaphore.withPermits(1)(call),
      (gate) => Effect.sync(() => --gate.calls === 0 && gates.delete(key))
    )
}

type Contended = Pick<SwarmStore.SwarmStore, "send" | "acquire" | "archive" | "delete">

/** Any number of callers may make these calls on one run. The others come from its one driver. */
export const gatedByRun = (calls: Contended): Contended => {
  const gate = makeGate()
  const keyOf = ({ runId, scope }: RunKey) => JSON.stringify([scope, runId])
  return {
    send: (run, request) => gate(keyOf(run), calls.send(run, request)),
    acquire: (run, lease) => gate(keyOf(run), calls.acquire(run, lease)),
    archive: (run, archived) => gate(keyOf(run), calls.archive(run, archived)),
    delete: (run) => gate(keyOf(run), calls.delete(run))
  }
}
