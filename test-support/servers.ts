import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process"
import { randomInt } from "node:crypto"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { connect, createServer } from "node:net"
import { delimiter, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

/** A loopback port from below the range that the system gives out, where a connection could take it before its server does. */
export const freePort = async (): Promise<number> => {
  const port = randomInt(12_000, 32_000)
  const server = createServer().listen(port, "127.0.0.1")
  try {
    await once(server, "listening")
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "EADDRINUSE") return freePort()
    throw error
  }
  await once(server.close(), "close")
  return port
}

/** The path of a program on PATH or in one of the other folders. */
export const findBinary = (name: string, otherFolders: ReadonlyArray<string> = []): string | undefined =>
  [...(process.env.PATH ?? "").split(delimiter), ...otherFolders].map((folder) => join(folder, name)).find(existsSync)

/** Gives `found`. If it is false and CI is set, this throws. */
export const available = (found: boolean, suites: string, remedy: string): boolean => {
  if (!found && process.env.CI) throw new Error(`${suites} cannot run, and CI allows no skip: ${remedy}`)
  return found
}

/** Whether a loopback port takes connections. */
export const accepts = async (port: number): Promise<boolean> => {
  const socket = connect(port, "127.0.0.1")
  return once(socket, "connect")
    .then(
      () => true,
      () => false
    )
    .finally(() => socket.destroy())
}

export interface ServerProcess {
  readonly child: ChildProcess
  /** Sends the signal, and waits for the process to end. */
  readonly end: (signal: NodeJS.Signals) => Promise<void>
}

export interface LaunchOptions extends SpawnOptions {
  /** Polled for up to 30 seconds, and given the server's latest output. */
  readonly ready: (output: string) => boolean | Promise<boolean>
  /** What the server gets if this process exits first. */
  readonly exitSignal?: NodeJS.Signals
}

/** Starts a server and waits until it is ready. If it never is, the error holds its output. */
export const launch = async (
  binary: string,
  args: ReadonlyArray<string>,
  { exitSignal = "SIGKILL", ready, ...options }: LaunchOptions
): Promise<ServerProcess> => {
  const child = spawn(binary, args, { ...options, stdio: ["ignore", "pipe", "pipe"] })
  let output = ""
  const record = (text: unknown) => (output = `${output}${text}`.slice(-8000))
  child.stdout.on("data", record)
  child.stderr.on("data", record)
  child.on("error", record)

  const abandon = () => child.kill(exitSignal)
  process.once("exit", abandon)
  const closed = new Promise((resolve) => child.once("close", resolve)).then(() => process.off("exit", abandon))
  const end = async (signal: NodeJS.Signals) => {
    child.kill(signal)
    await closed
  }

  const deadline = Date.now() + 30_000
  while (!(await ready(output))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await end(exitSignal)
      throw new Error(`${binary} did not start:\n${output}`)
    }
    await sleep(20)
  }
  return { child, end }
}
