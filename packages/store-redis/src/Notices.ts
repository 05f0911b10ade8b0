import { SwarmStore } from "@effect-swarm/core"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Connection } from "./Connection.ts"
import type { Server } from "./Server.ts"
import { within } from "./Timeout.ts"

const checks = Schedule.spaced("1 second")

/** How long the first watcher waits for the subscription. */
const patience = "1 second"

/** Each kind of change has a channel, which a process joins only when it first watches for that kind. */
export const make = (
  connection: Connection,
  server: Server,
  timeout: number
): Effect.Effect<SwarmStore.SwarmStore["watch"], never, Scope.Scope> =>
  Effect.gen(function* () {
    const watchers = SwarmStore.makeWatchers()
    const onRealTime = Effect.withClock(Clock.make())

    const listener = (change: SwarmStore.Change) =>
      Effect.gen(function* () {
        const wanted = yield* Deferred.make<void>()
        const tried = yield* Deferred.make<void>()
        const markTried = Deferred.succeed(tried, undefined)

        // Subscribing again serves as a heartbeat, and a subscriber that misses one is replaced.
        const listen = Effect.acquireUseRelease(
          Effect.try(() => connection.subscriber(server.channel(change), (uid) => watchers.notify(uid, change))),
          (subscriber) => within(timeout, subscriber.subscribe).pipe(Effect.ensuring(markTried), Effect.repeat(checks)),
          (subscriber) => Effect.sync(subscriber.close)
        )
        const giveUpWaiting = Effect.delay(markTried, patience)
        yield* Deferred.await(wanted).pipe(
          Effect.zipRight(Effect.zip(Effect.retry(listen, checks), giveUpWaiting, { concurrent: true })),
          Effect.ensuring(markTried),
          onRealTime,
          Effect.interruptible,
          Effect.forkScoped
        )
        return Effect.zipRight(Deferred.succeed(wanted, undefined), Deferred.await(tried))
      })

    const join = { commit: yield* listener("commit"), request: yield* listener("request") }
    return (run, change, notify) => Effect.zipRight(watchers.watch(run, change, notify), join[change])
  })
