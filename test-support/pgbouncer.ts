import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { serverFolder } from "./postgres.ts"
import { accepts, available, findBinary, freePort, launch } from "./servers.ts"

const binary = findBinary("pgbouncer", ["/usr/sbin"])

const remedy = "install PgBouncer (apt-get install pgbouncer, or brew install pgbouncer)"

export const pgBouncerSkips = binary ? undefined : `the PgBouncer suites: ${remedy}`

/** Whether `startPgBouncer` can work. If not, it throws in CI. */
export const canStartPgBouncer = () => available(binary !== undefined, "the PgBouncer tests", remedy)

/** Starts a throwaway PgBouncer in transaction mode, with a small pool, before the server at this URL. */
export const startPgBouncer = async (serverUrl: string): Promise<{ url: string; stop: () => Promise<void> }> => {
  if (binary === undefined) throw new Error(`No pgbouncer was found: ${remedy}.`)
  const owner = serverFolder("pgbouncer")
  const url = new URL(serverUrl)
  const port = await freePort()
  writeFileSync(join(owner.cwd, "users.txt"), `"${url.username}" "${url.password}"\n`)
  const settings = [
    "[databases]",
    `* = host=${url.hostname} port=${url.port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = scram-sha-256",
    "auth_file = users.txt",
    "pool_mode = transaction",
    "default_pool_size = 3",
    "server_round_robin = 1"
  ]
  writeFileSync(join(owner.cwd, "pgbouncer.ini"), settings.join("\n"))
  const server = await launch(binary, ["pgbouncer.ini"], { ...owner, ready: () => accepts(port) })
  url.port = String(port)
  return {
    url: url.href,
    stop: async () => {
      await server.end("SIGKILL")
      rmSync(owner.cwd, { recursive: true, force: true })
    }
  }
}
