import { subscribe } from "node:diagnostics_channel"
import type { Socket } from "node:net"

/** The faults that a process brings on itself. */
export type Instruction = { readonly blockFor: number } | { readonly dieAfterCommit: true } | { readonly hangUp: true }

/** Gives a function that resets the connections that this process's servers have accepted. */
export const watchSockets = (): (() => void) => {
  const sockets = new Set<Socket>()
  subscribe("net.server.socket", (message) => {
    const { socket } = message as { readonly socket: Socket }
    sockets.add(socket.once("close", () => sockets.delete(socket)))
  })
  return () => sockets.forEach((socket) => socket.resetAndDestroy())
}

/** Follows the parent's instructions. It gives the function to call after each commit. */
export const obey = (): (() => void) => {
  const hangUp = watchSockets()
  let doomed = false
  process.on("message", (instruction: Instruction) => {
    if ("blockFor" in instruction) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, instruction.blockFor)
    else if ("hangUp" in instruction) hangUp()
    else doomed = true
  })
  return () => void (doomed && process.kill(process.pid, "SIGKILL"))
}
