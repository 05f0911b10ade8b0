import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { SwarmStore } from "@effect-swarm/core"
import { PgStore } from "@effect-swarm/store-pg"
import { RedisStore } from "@effect-swarm/store-redis"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { Effect } from "effect"
import { Redis } from "ioredis"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { keys, openPrograms, readWhole } from "./formats/programs.ts"
import { loadRedis } from "./formats/redisDump.ts"
import { hasPostgres, runSql, testDatabase } from "../../../test-support/postgres.ts"
import { hasRedis, sharedRedis } from "../../../test-support/redis.ts"

const read = (name) => gunzipSync(readFileSync(new URL(`formats/format-1/${name}.gz`, import.meta.url)))

const sqlite = async (dump) => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-format-"))
  writeFileSync(join(folder, "swarm.db"), dump)
  return {
    store: SqliteStore.layer({ path: join(folder, "swarm.db") }),
    stop: () => rmSync(folder, { recursive: true })
  }
}

const postgres = async (dump) => {
  const { schema, stop, url } = await testDatabase()
  await runSql(url, dump.toString().replaceAll("fixture_schema", schema))
  return { store: PgStore.layer({ url, schema }), stop }
}

const redis = async (dump) => {
  const { prefix, stop, url } = await sharedRedis()
  const client = new Redis(url)
  await loadRedis(client, dump.toString(), prefix)
  client.disconnect()
  return { store: RedisStore.layer({ url, prefix, durable: false }), stop }
}

/** Says yes to all that a run waits for. */
const answersTo = ({ tasks }) => {
  const byTask = (field, answer) =>
    Object.fromEntries(tasks.filter((entry) => entry[field]).map((entry) => [entry.task.id, entry[field].map(answer)]))
  return {
    approvals: byTask("pendingApprovals", ({ approvalId }) => ({ approvalId, approved: true })),
    retryToolCallIds: byTask("uncertainCalls", ({ toolCallId }) => toolCallId)
  }
}

const waitsFor = { suspended: "pendingApprovals", interrupted: "uncertainCalls" }

for (const [name, restore, available] of [
  ["sqlite.db", sqlite, true],
  ["postgres.sql", postgres, hasPostgres()],
  ["redis.json", redis, hasRedis("the Redis fixtures")]
]) {
  describe.runIf(available)(`format 1 in ${name}`, () => {
    const recorded = JSON.parse(read(`${name}.read.json`).toString())
    let programs
    let restored
    beforeAll(async () => {
      restored = await restore(read(name))
      programs = openPrograms(restored.store, () => "Acted.")
    })
    afterAll(async () => {
      await programs.close()
      await restored.stop()
    })

    test("keeps its lists and its shared budget", async () => {
      const swarm = programs.ownerOf({})
      const { items } = await swarm.list({ scope: "finished", status: "completed" })
      expect(items.map(({ runId }) => runId)).toEqual(["team", "rounds", "graph"])
      const calls = recorded.reduce((sum, { snapshot }) => sum + snapshot.run.usage.modelCalls, 0)
      expect(await swarm.readBudget({ key: "fixtures" })).toMatchObject({ modelCalls: calls })
    })

    test.each(keys)("opens the $scope $runId whole, and carries it to its end", async (key) => {
      const swarm = programs.ownerOf(key)
      expect(await readWhole(swarm, key)).toMatchObject(recorded[keys.indexOf(key)])
      let snapshot = await (await swarm.resume({ ...key, ifHeld: "standBy" })).result
      expect(snapshot.tasks.some((entry) => entry[waitsFor[key.scope]])).toBe(key.scope !== "finished")
      while (snapshot.run.status === "suspended")
        snapshot = await (await swarm.resume({ ...key, ...answersTo(snapshot) })).result
      const { snapshot: finished } = recorded[keys.findIndex(({ runId }) => runId === key.runId)]
      expect(snapshot.run.counts).toEqual(finished.run.counts)
      expect(snapshot.run.usage.modelCalls).toBe(finished.run.usage.modelCalls)
      // Only a run that was written to is upgraded, once, and before anything else is added.
      const added = (await readWhole(swarm, key)).events.slice(recorded[keys.indexOf(key)].events.length)
      const upgrades = added.filter(({ type }) => type === "run.upgraded")
      expect(upgrades).toEqual(added.slice(0, 1))
      const { signature } = await Effect.runPromise(
        Effect.provide(
          Effect.flatMap(SwarmStore.SwarmStore, (store) => store.head(key)),
          restored.store
        )
      )
      expect(JSON.parse(signature).format).toBe(key.scope === "finished" ? 1 : 2)
    })
  })
}
