import { execFileSync } from "node:child_process"
import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { readJson, root } from "../workspace.js"

/** The commit that users upgrade from. */
export const release = "c3f744a"

const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "effect-swarm")

const sqliteOf = (tree: string) => join(tree, "node_modules/better-sqlite3")

const build = (cwd: string) => {
  const step = (program: string, ...args: Array<string>) =>
    execFileSync(program, args, { cwd, stdio: ["ignore", 2, 2] })
  step("git", "-C", root, "archive", "--output", join(cwd, "release.tar"), release)
  step("tar", "-xf", "release.tar")
  step("npm", "ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
  const [theirs, ours] = [cwd, root].map((tree) => readJson(join(sqliteOf(tree), "package.json")).version)
  const binary = "build/Release/better_sqlite3.node"
  if (theirs === ours) cpSync(join(sqliteOf(root), binary), join(sqliteOf(cwd), binary))
  else step("npm", "rebuild", "better-sqlite3")
  step(process.execPath, "scripts/build.js")
}

/** The folder that holds the release, built with its own dependencies. It is kept for the next check. */
export const builtRelease = (): string => {
  const folder = join(cache, `${release}-node-abi-${process.versions.modules}`)
  if (existsSync(folder)) return folder
  console.error(`Building ${release} in ${folder}`)
  mkdirSync(cache, { recursive: true })
  const unfinished = mkdtempSync(`${folder}-`)
  try {
    build(unfinished)
    if (!existsSync(folder)) renameSync(unfinished, folder)
  } finally {
    rmSync(unfinished, { recursive: true, force: true })
  }
  return folder
}
