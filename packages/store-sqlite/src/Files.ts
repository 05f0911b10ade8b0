import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs"
import { basename, dirname, join, resolve } from "node:path"
import { isWritable } from "./Descriptors.ts"

/** A `.swarm` that holds anything but databases, such as a `.gitignore`, is the user's to manage. */
const ignoreInGit = (path: string) => {
  const folder = dirname(path)
  if (folder === path) return
  if (basename(folder) !== ".swarm") return ignoreInGit(folder)
  const isOurs = (name: string) => name.startsWith(basename(path)) || /\.db(-wal|-shm)?$/.test(name)
  if (isWritable(folder) && readdirSync(folder).every(isOurs)) writeFileSync(join(folder, ".gitignore"), "*\n")
}

/** Makes what is missing, for its owner alone. SQLite gives the -wal and -shm files the mode of the database. */
export const createPrivately = (path: string): void => {
  if (path === ":memory:") return
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  ignoreInGit(resolve(path))
  if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: 0o600 })
}
