import * as Effect from "effect/Effect"
import { type PostgresServer, runSql } from "../test-support/postgres.ts"
import type { Server } from "./Backend.ts"
import * as Proxy from "./Proxy.ts"

const isStreaming = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"

/** Gives the primary a synchronous standby, made with pg_basebackup, and gives the effect that fails over to it. */
export const prepare = Effect.fnUntraced(function* (server: Server<PostgresServer>) {
  const primary = server.current
  const ask = (text: string) => Effect.promise(() => runSql(primary.url, text))
  const link = yield* Proxy.make(() => primary.url)
  const standby = yield* Effect.acquireRelease(
    Effect.promise(() => primary.startStandby(link.url)),
    (own) => (server.current === own ? Effect.void : Effect.promise(own.stop))
  )
  yield* ask("ALTER SYSTEM SET synchronous_standby_names = '*'")
  yield* ask("SELECT pg_reload_conf()")
  while ((yield* ask(isStreaming)).length === 0) yield* Effect.sleep(20)
  // What was committed before that did not wait for the standby. Whatever is committed after does.
  yield* ask("SELECT txid_current(), pg_logical_emit_message(true, 'chaos', '')")

  /**
   * The standby is first cut off for `lag` milliseconds, so a write that is acknowledged without it is lost. Connections to
   * the primary go silent, as when its machine dies. It gives the milliseconds for which nothing could be stored.
   */
  return (proxies: ReadonlyArray<Proxy.Proxy>, lag: number) =>
    Effect.gen(function* () {
      const since = performance.now()
      yield* link.cut(
        Effect.gen(function* () {
          yield* Effect.sleep(lag)
          for (const proxy of proxies) yield* proxy.abandon
          yield* Effect.promise(primary.crash)
          yield* Effect.promise(standby.promote)
          server.current = standby
        })
      )
      const outage = performance.now() - since
      yield* Effect.promise(primary.stop)
      return outage
    })
})
