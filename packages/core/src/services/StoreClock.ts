// What is due is decided by the store's clock, so every time that a process journals or compares is shifted to that.
import type * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { StoreError } from "../domain/RunErrors.ts"
import type { SwarmStore } from "../ports/SwarmStore.ts"
import { patienceOf, rideOut } from "./Outages.ts"
import { bounded, elapsedOn } from "./Timeouts.ts"

/** A clock that nobody corrects drifts by a few milliseconds in this time. */
const freshFor = 30_000

/** A local clock that has moved this much more or less than the time that passed has been set. */
const jump = 500

/** Two readings of one clock may differ by their rounding. */
const rounding = 2

export interface StoreClock {
  /** The layer's own. Leases are timed by it, as it isn't shifted under them. */
  readonly local: Clock.Clock
  readonly shifted: Clock.Clock
  /** Asks the store for its time, if what is known of that is stale. Only the first call can fail. */
  readonly sync: Effect.Effect<void, StoreError>
}

export const StoreClock = Context.GenericTag<StoreClock>("@effect-swarm/core/StoreClock")

export const make = (store: SwarmStore, local: Clock.Clock): StoreClock => {
  // Under a `TestClock`, the test says what time it is.
  if (Predicate.hasProperty(local, "adjust")) return { local, shifted: local, sync: Effect.void }
  const elapsed = () => elapsedOn(local)
  const asked = Effect.withClock(Effect.catchTag(store.now, "RunDamaged", Effect.die), local)
  let offset = 0
  let last: { readonly at: number; readonly elapsed: number } | undefined
  const note = () => void (last = { at: local.unsafeCurrentTimeMillis(), elapsed: elapsed() })

  /** The store read its clock between the call and the reply. Any offset that fits that will do, and none is best. */
  const read = () => {
    const sentAt = local.unsafeCurrentTimeMillis()
    return Effect.map(asked, (time) => {
      const [least, most] = [time - local.unsafeCurrentTimeMillis(), time - sentAt]
      const fits = (each: number) => least - rounding <= each && each <= most + rounding
      offset = [0, offset].find(fits) ?? Math.round(Math.min(Math.max(offset, least), most))
      note()
    })
  }

  const sync = Effect.suspend(() => {
    if (!last) return rideOut(read)
    const passed = elapsed() - last.elapsed
    const wasSet = Math.abs(local.unsafeCurrentTimeMillis() - last.at - passed) > jump
    if (!wasSet && passed < freshFor) return Effect.void
    if (!wasSet) note()
    return Effect.ignore(bounded(read, patienceOf))
  })

  const millis = () => local.unsafeCurrentTimeMillis() + offset
  const shifted = Object.assign(Object.create(local), {
    unsafeCurrentTimeMillis: millis,
    currentTimeMillis: Effect.sync(millis)
  })
  return { local, shifted, sync }
}

/** The store's time, in milliseconds since the epoch. */
export const now: Effect.Effect<number, StoreError, StoreClock> = Effect.flatMap(StoreClock, ({ shifted, sync }) =>
  Effect.map(sync, () => shifted.unsafeCurrentTimeMillis())
)
