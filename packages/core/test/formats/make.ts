// Usage: node scripts/run.js packages/core/test/formats/make.ts FOLDER
// Makes the fixtures of a new format. Those of a released one are never made again, so the folder must not exist.
import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { gzipSync } from "node:zlib"
import { PgStore } from "@effect-swarm/store-pg"
import { RedisStore } from "@effect-swarm/store-redis"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import Sqlite from "better-sqlite3"
import { Redis } from "ioredis"
import { startPostgres } from "../../../../test-support/postgres.ts"
import { startRedis } from "../../../../test-support/redis.ts"
import { keys, openPrograms, readWhole } from "./programs.ts"
import { dumpRedis } from "./redisDump.ts"

const folder = process.argv[2]
mkdirSync(folder)

/** Dumps the store while its interrupted runs are inside their calls, which is what a crash would leave. */
const capture = async (name, store, dump) => {
  const programs = openPrograms(store, (_, { scope }) => (scope === "interrupted" ? new Promise(() => {}) : "Acted."))
  for (const key of keys) {
    const run = await programs.start(key)
    if (key.scope !== "interrupted") await run.result
  }
  await setTimeout(3000)
  const runs = await Promise.all(keys.map((key) => readWhole(programs.ownerOf(key), key)))
  writeFileSync(join(folder, `${name}.gz`), gzipSync(await dump()))
  writeFileSync(join(folder, `${name}.read.json.gz`), gzipSync(JSON.stringify(runs)))
  await programs.close()
}

const scratch = mkdtempSync(join(tmpdir(), "swarm-fixtures-"))
const path = join(scratch, "swarm.db")
await capture("sqlite.db", SqliteStore.layer({ path }), () => new Sqlite(path).serialize())
rmSync(scratch, { recursive: true })

const postgres = await startPostgres()
await capture("postgres.sql", PgStore.layer({ url: postgres.url, schema: "fixture_schema" }), () =>
  execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-acl", "--schema=fixture_schema", postgres.url])
    .toString()
    .replace(/^\\(un)?restrict .*\n/gm, "")
)
await postgres.stop()

const server = await startRedis()
const redis = new Redis(server.url)
await capture("redis.json", RedisStore.layer({ url: server.url, prefix: "fixture" }), () => dumpRedis(redis))
redis.disconnect()
await server.stop()
