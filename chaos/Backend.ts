import * as Effect from "effect/Effect"
import { chmodSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startPostgres } from "../test-support/postgres.ts"
import { startRedis } from "../test-support/redis.ts"

export const stores = ["sqlite", "postgres", "redis"] as const

export type Store = (typeof stores)[number]

interface Process {
  readonly url: string
  readonly crash: () => Promise<void>
  readonly restart: () => Promise<void>
  readonly stop: () => Promise<void>
}

/** A failover changes which process it is. */
export interface Server<P extends Process = Process> {
  current: P
}

/** Puts the server's files in the folder, so that none are left behind even if Ctrl-C ends it as it starts. */
const serve = <P extends Process>(launch: () => Promise<P>, folder: string) =>
  Effect.acquireRelease(
    Effect.promise(async (): Promise<Server<P>> => {
      const usual = tmpdir()
      // Postgres may run as another user.
      chmodSync(folder, 0o711)
      process.env.TMPDIR = folder
      try {
        return { current: await launch() }
      } finally {
        process.env.TMPDIR = usual
      }
    }),
    (server) => Effect.promise(() => server.current.stop())
  )

/** A throwaway store that syncs every commit to disk, and a scratch folder. Both go when the scope closes. */
export const start = Effect.fnUntraced(function* (store: Store) {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-swarm-fleet-"))),
    (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }))
  )
  const postgres = store === "postgres" ? yield* serve(startPostgres, folder) : undefined
  const server: Server | undefined = store === "redis" ? yield* serve(startRedis, folder) : postgres
  return { folder, address: server?.current.url ?? join(folder, "swarm.db"), server, postgres }
})

export type Backend = Effect.Effect.Success<ReturnType<typeof start>>
