// Locks on byte ranges that belong to a descriptor, where SQLite's belong to the process. Node has no call for them.
import { createRequire } from "node:module"
import { constants } from "node:os"

export interface Range {
  readonly start: number
  readonly length: number
}

export type Mode = "shared" | "exclusive" | "none"

/** `F_OFD_SETLK`, the values of `l_type` and the layout of `struct flock`, from each system's fcntl.h. */
const systems: Partial<Record<NodeJS.Platform, { command: number; modes: Record<Mode, number>; layout: object }>> = {
  linux: {
    command: 37,
    modes: { shared: 0, exclusive: 1, none: 2 },
    layout: { type: "short", whence: "short", start: "int64", length: "int64", pid: "int" }
  },
  darwin: {
    command: 90,
    modes: { shared: 1, exclusive: 3, none: 2 },
    layout: { start: "int64", length: "int64", pid: "int", type: "short", whence: "short" }
  }
}

type SetLock = (descriptor: number, range: Range, mode: Mode) => boolean

const bind = (): SetLock => {
  const system = systems[process.platform]
  // Windows keeps SQLite's own locks with their handle.
  if (system === undefined || !process.arch.endsWith("64")) return () => true
  const koffi: typeof import("koffi") = createRequire(import.meta.url)("koffi")
  const fcntl = koffi.load(null).func("int fcntl(int, int, ...)")
  const flock = koffi.pointer(koffi.struct({ ...system.layout }))
  return (descriptor, { length, start }, mode) => {
    const lock = { type: system.modes[mode], whence: 0, start, length, pid: 0 }
    if (fcntl(descriptor, system.command, flock, lock) === 0) return true
    const errno = koffi.errno()
    if (errno === constants.errno.EAGAIN || errno === constants.errno.EACCES) return false
    // A kernel or a file system without such locks leaves the store with SQLite's own.
    if (errno === constants.errno.EINVAL || errno === constants.errno.ENOTSUP) return true
    throw Object.assign(new Error(`its file can't be locked (errno ${errno})`), { code: "ENOLCK" })
  }
}

let setLock: SetLock | undefined

/** Sets or clears a lock. If another holds the range, it throws as SQLite would. */
export const lock = (descriptor: number, range: Range, mode: Mode): void => {
  if (!(setLock ??= bind())(descriptor, range, mode)) throw busy()
}

export const busy = (): Error => Object.assign(new Error("database is locked"), { code: "SQLITE_BUSY" })

export const holding = <A>(descriptor: number, range: Range, mode: Mode, body: () => A): A => {
  lock(descriptor, range, mode)
  try {
    return body()
  } finally {
    lock(descriptor, range, "none")
  }
}
