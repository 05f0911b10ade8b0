// Compiles each stale package, and copies it to dist/ for the root package, which offers them all as subpaths.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { packages, root, scope, step } from "./workspace.js"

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
const dependenciesOf = ({ manifest }) => {
  const names = { ...manifest.dependencies, ...manifest.peerDependencies }
  return packages.filter((other) => other.manifest.name in names)
}

/** @param {Package} member */
const isFresh = (member) => {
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
  return inputs.every((path) => statSync(path).mtimeMs <= built)
}

/** @param {Package} member */
const build = (member) => {
  const { folder, manifest, name } = member
  const [output, copy] = [join(folder, "dist"), join(root, "dist", name)]
  const started = new Date()
  console.error(`Building ${manifest.name}`)
  for (const old of [copy, output]) rmSync(old, { recursive: true, force: true })
  step(process.execPath, "node_modules/typescript/bin/tsc", "--project", folder)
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

/** @type {(member: Package) => Array<Package>} */
const inOrder = (member) => [...dependenciesOf(member).flatMap(inOrder), member]

for (const member of new Set(packages.flatMap(inOrder))) if (!isFresh(member)) build(member)
