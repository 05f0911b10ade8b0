// Compiles each stale package, and copies it to dist/ for the root package, which offers them all as subpaths.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { dependenciesOf, packages, root, scope, step } from "./workspace.js"

/** @typedef {(typeof packages)[number]} Package */

const shared = ["LICENSE", "package-lock.json", "scripts/build.js", "tsconfig.base.json", "tsconfig.package.json"]

/** @param {string} path */
const tree = (path) =>
  statSync(path).isDirectory()
    ? [path, ...readdirSync(path, { encoding: "utf8", recursive: true }).map((entry) => join(path, entry))]
    : [path]

/** @param {Package} member */
const stampOf = ({ name }) => join(root, "dist", name, ".built")

/** @param {Package} member */
const hasWebApp = ({ folder }) => existsSync(join(folder, "web"))

/** @param {Package} member */
const isUnchanged = (member) => {
  if (!existsSync(stampOf(member)) || !existsSync(join(member.folder, "dist"))) return false
  const own = ["package.json", "tsconfig.json", ...(hasWebApp(member) ? ["web"] : []), ...member.manifest.files].filter(
    (entry) => entry !== "dist"
  )
  const inputs = [
    ...shared.map((file) => join(root, file)),
    ...own.flatMap((entry) => tree(join(member.folder, entry))),
    ...dependenciesOf(member).map(stampOf)
  ]
  const built = statSync(stampOf(member)).mtimeMs
  return inputs.every((path) => existsSync(path) && statSync(path).mtimeMs <= built)
}

const started = new Date()

/** @param {Package} member */
const finish = (member) => {
  const { folder, manifest, name } = member
  const copy = join(root, "dist", name)
  if (hasWebApp(member)) step(process.execPath, "node_modules/vite/bin/vite.js", "build", join(folder, "web"))
  cpSync(join(root, "LICENSE"), join(folder, "LICENSE"))

  for (const entry of manifest.files) cpSync(join(folder, entry), join(copy, entry), { recursive: true })
  const specifier = new RegExp(`(?<=\\b(?:from |import[ (])")${scope}`, "g")
  for (const file of tree(copy).filter((path) => /\.[jt]s$/.test(path))) {
    writeFileSync(file, readFileSync(file, "utf8").replace(specifier, "effect-swarm/"))
  }

  // Dated from the start, so that a file saved meanwhile counts as newer.
  writeFileSync(stampOf(member), "")
  utimesSync(stampOf(member), started, started)
}

const changed = packages.filter((member) => !isUnchanged(member))

/** @type {(member: Package) => boolean} */
const isStale = (member) => changed.includes(member) || dependenciesOf(member).some(isStale)

const stale = packages.filter(isStale)

for (const { folder, manifest, name } of stale) {
  console.error(`Building ${manifest.name}`)
  // tsc would leave the output of a source that is gone.
  for (const old of [join(root, "dist", name), join(folder, "dist"), join(folder, "tsconfig.tsbuildinfo")])
    rmSync(old, { recursive: true, force: true })
}
if (stale.length > 0)
  step(process.execPath, "node_modules/typescript/bin/tsc", "--build", ...stale.map(({ folder }) => folder))
stale.forEach(finish)
