import { spawnSync } from "node:child_process"
import { statSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { StoreName } from "./stores.ts"

export const us = "effect-swarm"

/** The module of each engine, which exports an `OpenEngine` as `open`. */
export const engines = {
  [us]: new URL("swarm.ts", import.meta.url).href,
  LangGraph: new URL("peers/langgraph.ts", import.meta.url).href,
  DBOS: new URL("peers/dbos.ts", import.meta.url).href,
  BullMQ: new URL("peers/bullmq.ts", import.meta.url).href
}

export type EngineName = keyof typeof engines

export const peersOn: Record<StoreName, ReadonlyArray<EngineName>> = {
  memory: [],
  sqlite: ["LangGraph"],
  postgres: ["LangGraph", "DBOS"],
  redis: ["BullMQ"]
}

const modified = (path: string) => statSync(new URL(path, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0

/** Installs this folder's package, unless that was done since its lock file last changed. */
export const installPeers = (): void => {
  if (modified("node_modules/.package-lock.json") > modified("package-lock.json")) return
  console.error("Installing the peers.")
  const cwd = fileURLToPath(new URL(".", import.meta.url))
  // Scripts would compile the root's better-sqlite3 again.
  const { status } = spawnSync("npm", ["ci", "--ignore-scripts"], { cwd, stdio: ["ignore", 2, 2] })
  if (status !== 0) throw new Error("The peers could not be installed. To go without them, pass --no-peers.")
}
