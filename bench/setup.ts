import { spawnSync } from "node:child_process"
import { existsSync, statSync } from "node:fs"
import { fileURLToPath } from "node:url"

const step = (failure: string, program: string, ...args: ReadonlyArray<string>) => {
  const cwd = fileURLToPath(new URL(".", import.meta.url))
  if (spawnSync(program, args, { cwd, stdio: ["ignore", 2, 2] }).status !== 0) throw new Error(failure)
}

const modified = (path: string) => statSync(new URL(path, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0

/** Installs this folder's package, unless that was done since its lock file last changed. */
export const installPeers = (): void => {
  if (modified("node_modules/.package-lock.json") > modified("package-lock.json")) return
  console.error("Installing the peers.")
  // Scripts would compile the root's better-sqlite3 again.
  step("The peers could not be installed. To go without them, pass --no-peers.", "npm", "ci", "--ignore-scripts")
}

/** Samples run as plain JavaScript, as a TypeScript loader would add to each one's start and to its memory. */
export const compileSamples = (): void =>
  step("The samples could not be compiled.", "../node_modules/.bin/tsc", "--project", ".", "--noCheck")

/** A module of this folder: compiled if tsconfig.json includes it, and otherwise its source. */
export const moduleAt = (path: string): string => {
  const compiled = new URL(`dist/bench/${path}.js`, import.meta.url)
  return (existsSync(compiled) ? compiled : new URL(`${path}.ts`, import.meta.url)).href
}
