import { subscribe } from "node:diagnostics_channel"
import type { Socket } from "node:net"

/** The faults that a process brings on itself. */
export type Instruction =
  | { readonly blockFor: number }
  | { readonly dieAfterCommit: true }
  | { readonly hangUp: true }
  | { readonly fullFor: number }

/** Gives a function that resets the connections that this process's servers have accepted. */
export const watchSockets = (): (() => void) => {
  const sockets = new Set<Socket>()
  subscribe("net.server.socket", (message) => {
    const { socket } = message as { readonly socket: Socket }
    sockets.add(socket.once("close", () => sockets.delete(socket)))
  })
  return () => sockets.forEach((socket) => socket.resetAndDestroy())
}

/** Gives a function that lets none of this process's SQLite files grow for so long. A write that needs to gets SQLITE_FULL. */
export const watchDatabases = async (): Promise<(millis: number) => void> => {
  const { prototype } = (await import("better-sqlite3")).default
  const databases = new Set<typeof prototype>()
  prototype.prepare = new Proxy(prototype.prepare, {
    apply: (prepare, database, args) => (databases.add(database), Reflect.apply(prepare, database, args))
  })
  // SQLite sets no limit below the file's size.
  const allow = (pages: number) => databases.forEach((it) => it.open && it.pragma(`max_page_count = ${pages}`))
  return (millis) => {
    allow(1)
    setTimeout(() => allow(2 ** 30), millis)
  }
}

/** Follows the parent's instructions. It gives the function to call after each commit. */
export const obey = (fillDisk?: (millis: number) => void): (() => void) => {
  const hangUp = watchSockets()
  let doomed = false
  process.on("message", (instruction: Instruction) => {
    if ("blockFor" in instruction) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, instruction.blockFor)
    else if ("hangUp" in instruction) hangUp()
    else if ("fullFor" in instruction) fillDisk?.(instruction.fullFor)
    else doomed = true
  })
  return () => void (doomed && process.kill(process.pid, "SIGKILL"))
}
