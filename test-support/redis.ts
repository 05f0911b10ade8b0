import { randomUUID } from "node:crypto"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { createClient } from "redis"
import { available, findBinary, freePort, launch } from "./servers.ts"

const redisBinary = findBinary("redis-server")

/** Valkey's server, if it is on PATH or named by TEST_VALKEY_BIN. */
export const valkeyBinary = process.env.TEST_VALKEY_BIN || findBinary("valkey-server")

const getRedis = "install redis-server 7 or later (apt-get install redis-server, or brew install redis)"

const getValkey = "put valkey-server on PATH or in TEST_VALKEY_BIN (conda-forge has valkey-server, and Homebrew valkey)"

const skipped = process.env.TEST_REDIS_URL
  ? `the Redis cluster and fault tests: ${getRedis}`
  : `the Redis suites: ${getRedis}, or set TEST_REDIS_URL for all but the cluster and fault tests`

export const redisSkips = redisBinary ? undefined : skipped

export const valkeySkips = valkeyBinary ? undefined : `the Valkey suite: ${getValkey}`

/** Whether suites that start their own servers can run. */
export const canStartRedis = (suites: string): boolean => available(redisBinary !== undefined, suites, `${getRedis}.`)

/** Whether suites on `sharedRedis` can run. */
export const hasRedis = (suites: string): boolean =>
  available(Boolean(process.env.TEST_REDIS_URL || redisBinary), suites, `set TEST_REDIS_URL, or ${getRedis}.`)

export const hasValkey = (suites: string): boolean => available(valkeyBinary !== undefined, suites, `${getValkey}.`)

export interface RedisOptions {
  readonly binary?: string | undefined
  /** More of the server's settings, such as `{ requirepass: "secret" }`. */
  readonly settings?: Readonly<Record<string, string>>
}

export interface RedisServer {
  readonly url: string
  readonly port: number
  /** Sends one command over a connection of its own. */
  readonly command: (...args: Array<string>) => Promise<unknown>
  /** Kills the server at once, and keeps its files for `restart`. */
  readonly crash: () => Promise<void>
  /** Shuts the server down if it runs, and starts it on the same port and files. */
  readonly restart: () => Promise<void>
  /** Freezes the server with its connections open, until `resume`. */
  readonly pause: () => void
  readonly resume: () => void
  /** Ends the server and removes its files. */
  readonly stop: () => Promise<void>
}

const send = async (url: string, args: Array<string>): Promise<unknown> => {
  const client = createClient({ url, socket: { reconnectStrategy: false } }).on("error", () => {})
  await client.connect()
  return client.sendCommand(args).finally(() => client.destroy())
}

/** Starts a throwaway server on a free loopback port, which syncs every write. */
export const startRedis = async (options: RedisOptions = {}): Promise<RedisServer> => {
  const { binary = redisBinary, settings = {} } = options
  if (binary === undefined) throw new Error(`No Redis server was found: ${getRedis}.`)
  const port = await freePort()
  const dir = await mkdtemp(join(tmpdir(), "effect-swarm-redis-"))
  const persistence = { dir, save: "", appendonly: "yes", appendfsync: "always" }
  const all = { bind: "127.0.0.1", port: String(port), ...persistence, ...settings }
  const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, value])
  const start = () => launch(binary, args, { ready: (output) => output.includes("Ready to accept connections") })

  let server = await start()
  const password = settings.requirepass === undefined ? "" : `:${encodeURIComponent(settings.requirepass)}@`
  const url = `redis://${password}127.0.0.1:${port}`
  return {
    url,
    port,
    command: (...command) => send(url, command),
    crash: () => server.end("SIGKILL"),
    restart: async () => {
      await server.end("SIGTERM")
      server = await start()
    },
    pause: () => void server.child.kill("SIGSTOP"),
    resume: () => void server.child.kill("SIGCONT"),
    stop: async () => {
      await server.end("SIGKILL")
      await rm(dir, { recursive: true, force: true, maxRetries: 3 })
    }
  }
}

/** Starts a Sentinel that alone watches the primary on this loopback port, as `main`. */
export const startSentinel = async (
  primary: number
): Promise<Pick<RedisServer, "url" | "port" | "command" | "stop">> => {
  if (redisBinary === undefined) throw new Error(`No Redis server was found: ${getRedis}.`)
  const port = await freePort()
  const cwd = await mkdtemp(join(tmpdir(), "effect-swarm-sentinel-"))
  const watching = [
    `monitor main 127.0.0.1 ${primary} 1`,
    "down-after-milliseconds main 1000",
    "failover-timeout main 3000"
  ]
  const settings = ["bind 127.0.0.1", `port ${port}`, ...watching.map((line) => `sentinel ${line}`)]
  await writeFile(join(cwd, "sentinel.conf"), settings.join("\n"))
  const server = await launch(redisBinary, ["sentinel.conf", "--sentinel"], {
    cwd,
    ready: (output) => output.includes("+monitor")
  })
  const url = `redis://127.0.0.1:${port}`
  // After a stall or a step of the clock, it would do nothing for 30 seconds.
  await send(url, ["SENTINEL", "DEBUG", "TILT-PERIOD", "100"])
  const stop = () => server.end("SIGKILL").then(() => rm(cwd, { recursive: true, force: true }))
  return { url, port, command: (...command) => send(url, command), stop }
}

const untilFormed = async (node: RedisServer) => {
  const deadline = Date.now() + 30_000
  while (!String(await node.command("CLUSTER", "INFO")).includes("cluster_state:ok")) {
    if (Date.now() > deadline) throw new Error("The Redis cluster did not form in 30 seconds.")
    await sleep(50)
  }
}

/** Starts a cluster of one node. */
export const startClusterNode = async (options: RedisOptions = {}): Promise<RedisServer> => {
  const cluster = {
    "cluster-enabled": "yes",
    "cluster-port": String(await freePort()),
    "cluster-announce-ip": "127.0.0.1"
  }
  const node = await startRedis({ ...options, settings: { ...cluster, ...options.settings } })
  await node.command("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
  await untilFormed(node)
  return node
}

export interface RedisCluster {
  /** The first node's. */
  readonly url: string
  readonly nodes: ReadonlyArray<RedisServer>
  readonly stop: () => Promise<void>
}

/** Starts three primaries that share the slots equally. */
export const startRedisCluster = async (options: RedisOptions = {}): Promise<RedisCluster> => {
  const nodes: Array<RedisServer> = []
  const stop = async () => void (await Promise.all(nodes.map((node) => node.stop())))
  const addNode = async (firstSlot: number, lastSlot: number) => {
    const busPort = String(await freePort())
    const settings = { "cluster-enabled": "yes", "cluster-port": busPort, ...options.settings }
    const node = await startRedis({ ...options, settings })
    nodes.push(node)
    await node.command("CLUSTER", "ADDSLOTSRANGE", String(firstSlot), String(lastSlot))
    for (const other of nodes.slice(0, -1)) await other.command("CLUSTER", "MEET", "127.0.0.1", `${node.port}`, busPort)
    return node
  }

  try {
    const { url } = await addNode(0, 5460)
    await addNode(5461, 10922)
    await addNode(10923, 16383)
    for (const node of nodes) await untilFormed(node)
    return { url, nodes, stop }
  } catch (error) {
    await stop()
    throw error
  }
}

export interface SharedRedis {
  readonly url: string
  readonly prefix: string
  /** Removes the keys of this prefix, and of any that starts with it. */
  readonly stop: () => Promise<void>
}

/** A throwaway prefix on the single server at TEST_REDIS_URL, or else on a throwaway server. Not for fault tests. */
export const sharedRedis = async (options: RedisOptions = {}): Promise<SharedRedis> => {
  const prefix = `test-${randomUUID()}`
  const url = process.env.TEST_REDIS_URL
  if (!url) return { ...(await startRedis(options)), prefix }
  const stop = async () => {
    const client = await createClient({ url, socket: { reconnectStrategy: false } }).connect()
    for await (const keys of client.scanIterator({ MATCH: `*{${prefix}*`, COUNT: 1000 })) {
      if (keys.length > 0) await client.unlink(keys)
    }
    client.destroy()
  }
  return { url, prefix, stop }
}
