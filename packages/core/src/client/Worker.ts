import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { keyOf } from "../domain/Run.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import { claim } from "./Takeover.ts"
import type { Host } from "./Start.ts"

/** Claims and drives the hosts' due runs until the scope closes, and then drains them. */
export const work = Effect.fnUntraced(function* (
  hosts: ReadonlyArray<Host>,
  capacity: number
): Effect.fn.Return<void, never, Scope.Scope> {
  const driving = new Set<Driver>()
  const freed = Effect.unsafeMakeLatch()
  const pollInterval = Math.min(...hosts.map(({ scheduler }) => scheduler.timing.pollInterval))
  const order = [...hosts]
  let failing = false

  const follow = ({ scheduler }: Host, driver: Driver) => {
    driving.add(driver)
    scheduler.background(
      Effect.zipRight(driver.opened, driver.done).pipe(
        Effect.catchAll(({ message }) => Effect.annotateLogs(Effect.logWarning(message), { ...keyOf(driver.run) })),
        Effect.ensuring(Effect.sync(() => driving.delete(driver) && freed.unsafeOpen()))
      )
    )
  }

  const claimFor = (host: Host) =>
    Effect.matchEffect(claim(host.scheduler, host.program, capacity - driving.size, true), {
      onSuccess: (drivers) =>
        Effect.sync(() => {
          failing = false
          for (const driver of drivers) follow(host, driver)
        }),
      onFailure: ({ message }) => {
        const warning = failing
          ? Effect.void
          : Effect.logWarning(`The worker cannot claim runs, and keeps trying: ${message}`)
        failing = true
        return warning
      }
    })

  const round = Effect.gen(function* () {
    freed.unsafeClose()
    for (const host of order) if (driving.size < capacity) yield* Effect.uninterruptible(claimFor(host))
    // Each definition gets its turn at being first.
    order.push(...order.splice(0, 1))
    yield* Effect.timeoutOption(freed.await, pollInterval)
  })

  const drain = Effect.sync(() => driving.forEach((driver) => driver.drain()))
  yield* Effect.addFinalizer(() =>
    Effect.flatMap(drain, () => Effect.forEach([...driving], (driver) => Effect.exit(driver.done), { discard: true }))
  )
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(round)))
  // Ending the loop waits for a claim under way, and a slow store must not eat into the time to drain.
  yield* Effect.addFinalizer(() => drain)
})
