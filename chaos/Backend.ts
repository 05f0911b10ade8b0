import * as Effect from "effect/Effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startPostgres } from "../test-support/postgres.ts"
import { startRedis } from "../test-support/redis.ts"

export const stores = ["sqlite", "postgres", "redis"] as const

export type Store = (typeof stores)[number]

export interface Server {
  readonly url: string
  readonly crash: () => Promise<void>
  readonly restart: () => Promise<void>
  readonly stop: () => Promise<void>
}

/** A throwaway store that syncs every commit to disk, and a scratch folder. Both go when the scope closes. */
export const start = Effect.fnUntraced(function* (store: Store) {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-swarm-fleet-"))),
    (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }))
  )
  if (store === "sqlite") return { folder, address: join(folder, "swarm.db"), server: undefined }
  const server = yield* Effect.acquireRelease(
    Effect.promise<Server>(() => (store === "postgres" ? startPostgres() : startRedis({ durable: true }))),
    ({ stop }) => Effect.promise(stop)
  )
  return { folder, address: server.url, server }
})

export type Backend = Effect.Effect.Success<ReturnType<typeof start>>
