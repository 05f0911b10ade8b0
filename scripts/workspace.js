// The set-up scripts are JavaScript and import only Node's modules, because they run before anything is installed.
import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

export const root = fileURLToPath(new URL("..", import.meta.url))

export const scope = "@effect-swarm/"

/** @param {string} path */
export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"))

/** Every folder of packages/ that has a package.json. */
export const packages = readdirSync(join(root, "packages"))
  .map((name) => ({ name, folder: join(root, "packages", name) }))
  .filter(({ folder }) => existsSync(join(folder, "package.json")))
  .map(({ name, folder }) => ({ name, folder, manifest: readJson(join(folder, "package.json")) }))

/** @param {(typeof packages)[number]} member */
export const dependenciesOf = ({ manifest }) => {
  const names = { ...manifest.dependencies, ...manifest.peerDependencies }
  return packages.filter((other) => other.manifest.name in names)
}

/**
 * Runs a program in the root with all its output on stderr, and exits if it fails.
 * @param {string} program
 * @param {Array<string>} args
 */
export const step = (program, ...args) => {
  const { error, status } = spawnSync(program, args, { cwd: root, stdio: ["ignore", 2, 2] })
  if (error) throw error
  if (status !== 0) process.exit(status ?? 1)
}

/**
 * The files of the working tree that match these git pathspecs and aren't ignored, relative to the root.
 * @param {Array<string>} patterns
 */
export const filesMatching = (...patterns) =>
  execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ...patterns], {
    cwd: root,
    encoding: "utf8"
  })
    .split("\0")
    .filter((file) => file !== "" && existsSync(join(root, file)))
    .toSorted()

/**
 * Whether a subpath is written by hand, such as `.` or `./promise`. One like `./Swarm` repeats a module of the root.
 * @param {string} subpath
 */
export const isEntryPoint = (subpath) => !/\/[A-Z]/.test(subpath)
