// A process loses all of SQLite's locks on a file when it closes any descriptor of that file, as a tool that reads a
// folder does (sqlite.org/howtocorrupt.html, 2.2). So the store backs them with locks that stay.
import { existsSync, readSync, realpathSync, rmSync } from "node:fs"
import { borrow, type Descriptor, giveBack } from "./Descriptors.ts"
import { holding, lock } from "./RangeLocks.ts"

export interface Locks {
  readonly reading: <A>(body: () => A) => A
  readonly writing: <A>(body: () => A) => A
  readonly release: () => void
}

// The bytes are those of sqlite.org/walformat.html and fileformat.html.

/** Of the database. Each connection shares it, and one that can have it alone deletes the log as it closes. */
const connected = { start: 0x40000002, length: 510 }

/** Of the -shm file. Each connection shares it, and one that can have it alone resets that file as it opens. */
const attached = { start: 128, length: 1 }

/** Of the -shm file. A checkpoint needs it alone, so sharing it keeps pages from changing under a read. */
const checkpoint = { start: 123, length: 1 }

/** Of the -shm file, and unused by SQLite. Holding its own write byte would shut out our own connection. */
const writer = { start: 1024, length: 1 }

export const none: Locks = { reading: (body) => body(), writing: (body) => body(), release: () => {} }

/** For a database that a connection has just read. One without a shared log holds no lock between its transactions. */
export const hold = (database: string): Locks => {
  if (database === "" || !existsSync(`${database}-shm`)) return none
  const held: Array<Descriptor> = []
  const release = () => held.splice(0).forEach(giveBack)
  const share = (suffix: Descriptor["suffix"], range: typeof connected) => {
    const descriptor = borrow(database, suffix)
    held.push(descriptor)
    lock(descriptor.fd, range, "shared")
    return descriptor
  }
  try {
    share("", connected)
    const { fd, isWritable } = share("-shm", attached)
    // A descriptor that was given back may be another store's by now.
    const guard =
      (range: typeof connected, mode: "shared" | "exclusive") =>
      <A>(body: () => A) =>
        held.length > 0 ? holding(fd, range, mode, body) : body()
    return {
      reading: guard(checkpoint, "shared"),
      writing: guard(writer, isWritable ? "exclusive" : "shared"),
      release
    }
  } catch (fault) {
    release()
    throw fault
  }
}

/** Byte 18 of the header is 1 until a file is switched to WAL, and in a copy that `VACUUM INTO` made. */
const neverHadLog = (fd: number) => {
  const version = new Uint8Array(1)
  readSync(fd, version, 0, 1, 18)
  return version[0] === 1
}

/** Removes the log of a file that a backup has replaced, which SQLite would replay onto the backup. */
export const dropStaleLog = (path: string): void => {
  const database = existsSync(path) ? realpathSync(path) : undefined
  if (database === undefined || !existsSync(`${database}-wal`)) return
  const descriptor = borrow(database, "")
  try {
    if (!descriptor.isWritable || !neverHadLog(descriptor.fd)) return
    lock(descriptor.fd, connected, "exclusive")
    // Another process may have done this, and begun a new log, since the first look.
    if (neverHadLog(descriptor.fd)) for (const suffix of ["-shm", "-wal"]) rmSync(database + suffix, { force: true })
  } finally {
    giveBack(descriptor)
  }
}
