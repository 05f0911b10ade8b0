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

/** The longest waits for a new subscriber, and for its answer to a check. */
const longest = { start: 5000, check: 2000 }

export type Notices = Pick<SwarmStore.SwarmStore, "watch" | "watchDue">

/** Each kind of change has a channel, which a process joins only when it first watches for that kind. */
export const make = (
  connection: Connection,
  server: Server,
  timeout: number
): Effect.Effect<Notices, never, Scope.Scope> =>
  Effect.gen(function* () {
    const watchers = SwarmStore.makeWatchers()
    const onRealTime = Effect.withClock(Clock.make())

    const listener = (change: SwarmStore.Change | "due") =>
      Effect.gen(function* () {
        const wanted = yield* Deferred.make<void>()
        const tried = yield* Deferred.make<void>()
        const markTried = Deferred.succeed(tried, undefined)

        const onMessage = (uid: string) => (change === "due" ? watchers.notifyDue() : watchers.notify(uid, change))
        // Watchers that have stopped waiting missed whatever was sent until now.
        const catchUp = Effect.whenEffect(Effect.sync(watchers.notifyAll), Deferred.isDone(tried))

        // Subscribing again serves as a heartbeat, and a subscriber that misses one is replaced.
        const listen = Effect.acquireUseRelease(
          Effect.try(() => connection.subscriber(server.channel(change), onMessage, watchers.notifyAll)),
          ({ subscribe }) =>
            within(Math.min(timeout, longest.start), subscribe).pipe(
              Effect.zipRight(catchUp),
              Effect.ensuring(markTried),
              Effect.zipRight(Effect.schedule(within(Math.min(timeout, longest.check), subscribe), checks))
            ),
          (subscriber) => Effect.sync(subscriber.close)
        )
        // Whatever befell the store's client has likely befallen its subscribers too.
        const keepListening = Effect.forever(Effect.raceFirst(Effect.retry(listen, checks), connection.replaced))
        const giveUpWaiting = Effect.delay(markTried, patience)
        yield* Deferred.await(wanted).pipe(
          Effect.zipRight(Effect.zip(keepListening, giveUpWaiting, { concurrent: true })),
          Effect.ensuring(markTried),
          onRealTime,
          Effect.interruptible,
          Effect.forkScoped
        )
        return Effect.zipRight(Deferred.succeed(wanted, undefined), Deferred.await(tried))
      })

    const join = { commit: yield* listener("commit"), request: yield* listener("request"), due: yield* listener("due") }
    return {
      watch: (run, change, notify) => Effect.zipRight(watchers.watch(run, change, notify), join[change]),
      watchDue: (notify) => Effect.zipRight(watchers.watchDue(notify), join.due)
    }
  })
