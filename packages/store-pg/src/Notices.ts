import type { SwarmStore } from "@effect-swarm/core"
import { SqlRows } from "@effect-swarm/store-sql"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Client, type ClientConfig } from "pg"
import type { Database } from "./Database.ts"
import { readOnlyProbe, sever } from "./Lending.ts"

/** All schemas of a database share one channel. */
export const dueNotice = (schema: string): string => `due:${schema}`

/** Connections come and go in real time, whatever clock the application runs on. */
const inBackground = <A, E>(effect: Effect.Effect<A, E>) =>
  effect.pipe(Effect.withClock(Clock.make()), Effect.interruptible, Effect.forkScoped)

/** Listens on a connection of its own until that breaks. `PgClient.listen` never says when it has. */
const listenOnce = Effect.fnUntraced(function* (
  { name: schema, onDoubt }: Database,
  config: ClientConfig,
  watchers: SwarmStore.Watchers,
  onListening: Effect.Effect<unknown>
) {
  const broken = yield* Deferred.make<never, Error>()
  const client = yield* Effect.acquireRelease(
    Effect.try(() => new Client(config)),
    (opened) => Effect.sync(() => sever(opened))
  )
  client.on("error", (error) => Deferred.unsafeDone(broken, Effect.fail(error)))
  client.on("notification", ({ payload = "" }) => {
    if (payload === dueNotice(schema)) return watchers.notifyDue()
    const [change, uid] = payload.split(":")
    if (uid && (change === "commit" || change === "request")) watchers.notify(uid, change)
  })
  const answered = <A>(call: () => Promise<A>, seconds: number) =>
    Effect.timeout(Effect.tryPromise(call), seconds * 1000)
  const readOnly = (seconds: number) =>
    answered(async () => (await client.query(readOnlyProbe)).rows[0].read_only, seconds)
  const doubted = yield* Effect.makeLatch()
  yield* Effect.acquireRelease(
    Effect.sync(() => onDoubt(() => doubted.unsafeOpen())),
    (stop) => Effect.sync(stop)
  )
  yield* answered(() => client.connect(), 10)
  const atFirst = yield* readOnly(10)
  yield* answered(() => client.query("LISTEN effect_swarm"), 10)
  // Whatever was sent while nobody listened is lost.
  watchers.notifyAll()
  yield* onListening
  // A connection that the network dropped in silence only shows it when used. A server that was demoted has no news.
  const probe = Effect.timeoutOption(doubted.await, "10 seconds").pipe(
    Effect.zipRight(doubted.close),
    Effect.zipRight(readOnly(1)),
    Effect.filterOrFail((found) => found === atFirst),
    Effect.forever
  )
  yield* Effect.raceFirst(Deferred.await(broken), probe)
}, Effect.scoped)

/** Relays other processes' notices to the watchers, reconnecting for as long as the scope lasts. */
export const listen = Effect.fnUntraced(function* (
  database: Database,
  config: ClientConfig,
  watchers: SwarmStore.Watchers
) {
  const { prefix, write } = database
  const tried = yield* Effect.makeLatch()
  yield* listenOnce(database, config, watchers, tried.open).pipe(
    Effect.ensuring(tried.open),
    Effect.retry(Schedule.jittered(Schedule.spaced("500 millis"))),
    inBackground
  )
  yield* tried.await

  const watch: SwarmStore.SwarmStore["watch"] = (run, change, notify) => {
    const local = watchers.watch(run, change, notify)
    if (change === "request") return local
    const mark = write(
      `UPDATE ${prefix}runs SET watched = true WHERE key_hash = $1 AND NOT watched AND finished_at IS NULL RETURNING id`,
      [SqlRows.runHash(run)]
    )
    return mark.pipe(
      Effect.retry({ while: (error) => error.transient, schedule: Schedule.spaced("1 second") }),
      // Commits before the mark sent no notice.
      Effect.map(() => notify()),
      Effect.ignore,
      inBackground,
      Effect.zipRight(local)
    )
  }
  return watch
})
