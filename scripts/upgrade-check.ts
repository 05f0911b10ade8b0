// Usage: npm run upgrade-check -- [docs] [SQLite] [Postgres] [Redis]
// Checks the upgrade from the last release: its documented programs, its unfinished runs, and a worker left running.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startPostgres } from "../test-support/postgres.ts"
import { startRedis } from "../test-support/redis.ts"
import { oldPrograms } from "./upgrade/oldDocs.ts"
import { startOld } from "./upgrade/oldProcess.ts"
import { open, type Settings } from "./upgrade/programs.ts"
import { builtRelease } from "./upgrade/release.ts"
import { type Report, unfinishedRuns, workerLeftRunning } from "./upgrade/scenarios.ts"

const servers = {
  SQLite: async (folder: string) => ({ url: join(folder, "swarm.db"), stop: async () => {} }),
  Postgres: () => startPostgres(),
  Redis: () => startRedis()
}

const stores = ["SQLite", "Postgres", "Redis"] as const

const parts = ["docs", ...stores]
const chosen = process.argv.length > 2 ? process.argv.slice(2) : parts
const unknown = chosen.find((part) => !parts.includes(part))
if (unknown !== undefined) {
  console.error(`There is no part "${unknown}". Choose from ${parts.join(", ")}.`)
  process.exit(1)
}

const tree = builtRelease()

/** Plays a scenario on a server of its own, and then ends all that it started. */
const play = async (store: Settings["store"], scenario: typeof unfinishedRuns) => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-upgrade-"))
  const ends: Array<() => unknown> = [() => rmSync(folder, { recursive: true })]
  try {
    const server = await servers[store](folder)
    ends.push(server.stop)
    const settings = { store, address: server.url, log: join(folder, "deeds.jsonl") }
    writeFileSync(settings.log, "")
    const start = () => {
      const old = startOld(tree, settings)
      ends.push(old.kill)
      return old
    }
    const upgrade = async () => {
      const today = await open({ ...settings, by: "today" })
      ends.push(today.close)
      return today
    }
    return await scenario({ old: start(), upgrade, log: settings.log }, start)
  } finally {
    for (const end of ends.toReversed()) await end()
  }
}

let failures = 0

const check = async (name: string, body: () => Promise<Report>) => {
  const { faults, summary } = await body().catch((error) => ({ summary: "it stopped early", faults: [String(error)] }))
  console.log(`${faults.length === 0 ? "ok    " : "FAILED"} ${name}: ${summary}.`)
  for (const fault of faults) console.error(fault)
  if (faults.length > 0) failures++
}

if (chosen.includes("docs")) await check("The old docs", () => oldPrograms(tree))
for (const store of stores.filter((name) => chosen.includes(name))) {
  await check(`${store}, unfinished runs`, () => play(store, unfinishedRuns))
  await check(`${store}, a worker left running`, () => play(store, workerLeftRunning))
}
// A scenario that stopped early may still be waiting for its other runs.
process.exit(failures === 0 ? 0 : 1)
