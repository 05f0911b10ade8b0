import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { MemoryStore, type SwarmStore } from "@effect-swarm/core"
import type * as Layer from "effect/Layer"

export const storeNames = ["memory", "sqlite", "postgres", "redis"] as const
export type StoreName = (typeof storeNames)[number]

/** Where a store's samples keep their runs. Every server has full durability on. */
export interface Site {
  readonly address: string
  readonly stop: () => Promise<void> | void
}

export const startSite = async (store: StoreName): Promise<Site | undefined> => {
  if (store === "postgres") {
    const { postgresSkips, startPostgres } = await import("../test-support/postgres.ts")
    return postgresSkips ? undefined : startPostgres().then(({ stop, url }) => ({ address: url, stop }))
  }
  if (store === "redis") {
    const { redisSkips, startRedis } = await import("../test-support/redis.ts")
    return redisSkips ? undefined : startRedis({ durable: true }).then(({ stop, url }) => ({ address: url, stop }))
  }
  const folder = mkdtempSync(join(tmpdir(), "swarm-bench-"))
  return { address: folder, stop: () => rmSync(folder, { recursive: true }) }
}

/** An empty store. `bytes` is its size once it is closed, where that is a file's. */
export interface Fresh {
  readonly layer: Layer.Layer<SwarmStore.SwarmStore, unknown>
  readonly bytes?: () => number
}

export const freshStore = async (store: StoreName, address: string): Promise<Fresh> => {
  const name = `bench_${randomUUID().slice(0, 8)}`
  switch (store) {
    case "memory":
      return { layer: MemoryStore.layer }
    case "sqlite": {
      const { SqliteStore } = await import("@effect-swarm/store-sqlite")
      const path = join(address, `${name}.db`)
      return { layer: SqliteStore.layer({ path }), bytes: () => statSync(path).size }
    }
    case "postgres":
      return { layer: (await import("@effect-swarm/store-pg")).PgStore.layer({ url: address, schema: name }) }
    case "redis":
      return { layer: (await import("@effect-swarm/store-redis")).RedisStore.layer({ url: address, prefix: name }) }
  }
}
