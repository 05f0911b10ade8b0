import { randomUUID } from "node:crypto"
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { PermitStore, SwarmStore } from "@effect-swarm/core"
import type * as Layer from "effect/Layer"

export const storeNames = ["memory", "sqlite", "postgres", "redis"] as const
export type StoreName = (typeof storeNames)[number]

/** Those that a fleet is measured on. */
export const fleetStores: ReadonlyArray<StoreName> = ["postgres", "redis"]

/** Where a store's samples keep their runs. Every server has full durability on. */
export interface Site {
  readonly address: string
  /** Removes what a sample left, so that the next doesn't pay for its upkeep. */
  readonly clear: () => unknown
  readonly stop: () => Promise<void> | void
}

const postgresSite = async (): Promise<Site | undefined> => {
  const { postgresSkips, runSql, startPostgres } = await import("../test-support/postgres.ts")
  if (postgresSkips) return undefined
  const { stop, url } = await startPostgres({ synchronous_commit: "on" })
  const clear = async () => {
    const schemas = await runSql(url, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'bench%'")
    for (const { nspname } of schemas) await runSql(url, `DROP SCHEMA ${nspname} CASCADE`)
  }
  return { address: url, clear, stop }
}

const redisSite = async (): Promise<Site | undefined> => {
  const { redisSkips, startRedis } = await import("../test-support/redis.ts")
  if (redisSkips) return undefined
  const { command, stop, url } = await startRedis()
  return { address: url, clear: () => command("FLUSHALL"), stop }
}

const temporaryFolder = () => mkdtempSync(join(tmpdir(), "swarm-bench-"))

/** Lends a folder for SQLite's files. */
export const inFolder = <A>(use: (folder: string) => Promise<A>): Promise<A> => {
  const folder = temporaryFolder()
  return use(folder).finally(() => rmSync(folder, { recursive: true }))
}

/** Gives nothing if the store's server is not installed. */
export const startSite = async (store: StoreName): Promise<Site | undefined> => {
  if (store === "postgres") return postgresSite()
  if (store === "redis") return redisSite()
  const folder = temporaryFolder()
  return {
    address: folder,
    clear: () => readdirSync(folder).forEach((file) => rmSync(join(folder, file))),
    stop: () => rmSync(folder, { recursive: true })
  }
}

/** A name for a file, a schema or a prefix that nothing has used. */
export const freshName = (): string => `bench_${randomUUID().slice(0, 8)}`

export type Ports = SwarmStore.SwarmStore | PermitStore.PermitStore

export interface Fresh {
  readonly layer: Layer.Layer<Ports, unknown>
  /** What it takes up, with its indexes, once it is closed. */
  readonly bytes?: () => Promise<number>
}

const schemaBytes = async (url: string, schema: string) => {
  const { runSql } = await import("../test-support/postgres.ts")
  const [{ sum }] = await runSql(
    url,
    "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = $1::regnamespace",
    [schema]
  )
  return Number(sum)
}

const prefixBytes = async (url: string, prefix: string) => {
  const redis = new (await import("ioredis")).Redis(url)
  const keys = await redis.keys(`{${prefix}}*`)
  const sizes = await Promise.all(keys.map((key) => redis.memory("USAGE", key, "SAMPLES", 0)))
  redis.disconnect()
  return sizes.reduce<number>((sum, size) => sum + Number(size), 0)
}

/** An empty store, or with the name of an earlier one, that store again. */
export const freshStore = async (store: StoreName, address: string, name = freshName()): Promise<Fresh> => {
  switch (store) {
    case "memory":
      return { layer: (await import("@effect-swarm/core")).MemoryStore.layer }
    case "sqlite": {
      const { SqliteStore } = await import("@effect-swarm/store-sqlite")
      const path = join(address, `${name}.db`)
      return { layer: SqliteStore.layer({ path }), bytes: async () => statSync(path).size }
    }
    case "postgres": {
      const { PgStore } = await import("@effect-swarm/store-pg")
      return { layer: PgStore.layer({ url: address, schema: name }), bytes: () => schemaBytes(address, name) }
    }
    case "redis": {
      const { RedisStore } = await import("@effect-swarm/store-redis")
      return { layer: RedisStore.layer({ url: address, prefix: name }), bytes: () => prefixBytes(address, name) }
    }
  }
}
