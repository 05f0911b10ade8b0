// Closing a descriptor of a database drops the locks of every connection that the process has to it, the application's
// too. So one that the store has done with waits here, to be used again, or closed once no connection is left.
import { accessSync, closeSync, constants, existsSync, fstatSync, openSync } from "node:fs"
import { lock } from "./RangeLocks.ts"

export interface Descriptor {
  readonly fd: number
  readonly database: string
  readonly suffix: "" | "-shm"
  readonly isWritable: boolean
}

const lent = new Set<Descriptor>()
const idle = new Set<Descriptor>()

export const isWritable = (path: string): boolean => {
  try {
    accessSync(path, constants.W_OK)
    return true
  } catch {
    return false
  }
}

/** SQLite removes the -shm file with the last connection. */
export const closeUnused = (): void => {
  for (const descriptor of idle) {
    if (existsSync(`${descriptor.database}-shm`) && fstatSync(descriptor.fd).nlink > 0) continue
    idle.delete(descriptor)
    closeSync(descriptor.fd)
  }
}

/** Gives up the descriptor and all its locks. */
export const giveBack = (descriptor: Descriptor): void => {
  if (!lent.delete(descriptor)) return
  if (lent.size === 0) process.off("exit", giveBackAll)
  idle.add(descriptor)
  lock(descriptor.fd, { start: 0, length: 0 }, "none")
}

/** The driver closes its connections as a process ends, and can fold the log into the file only without our locks. */
const giveBackAll = () => lent.forEach(giveBack)

const open = (database: string, suffix: Descriptor["suffix"]): Descriptor => {
  const writable = isWritable(database + suffix)
  return { fd: openSync(database + suffix, writable ? "r+" : "r"), database, suffix, isWritable: writable }
}

/** `database` is the real path, beside which SQLite keeps its other files. */
export const borrow = (database: string, suffix: Descriptor["suffix"]): Descriptor => {
  closeUnused()
  const descriptor =
    [...idle].find((each) => each.database === database && each.suffix === suffix) ?? open(database, suffix)
  idle.delete(descriptor)
  if (lent.size === 0) process.on("exit", giveBackAll)
  lent.add(descriptor)
  return descriptor
}
