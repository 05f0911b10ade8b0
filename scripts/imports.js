// Checks that a package imports only what it declares, and only the public exports of other packages, with no cycle.
// The order of core's folders is in .oxlintrc.json.
import { isBuiltin } from "node:module"
import { dirname, join, posix, sep } from "node:path"
import { isStringLiteralLikeNode } from "typescript/ast/is"
import { API } from "typescript/sync"
import { filesMatching, packages, readJson, root } from "./workspace.js"

/** @typedef {(typeof packages)[number]} Package */

const top = readJson(join(root, "package.json"))
const byName = new Map(packages.map((member) => [member.manifest.name, member]))

/** @param {string} fault */
const report = (fault) => {
  console.error(fault)
  process.exitCode = 1
}

/** @type {(member: Package, file: string, specifier: string) => string | undefined} */
const faultOf = ({ folder, manifest }, file, specifier) => {
  if (isBuiltin(specifier)) return undefined
  if (specifier.startsWith(".")) {
    const isInside = join(dirname(file), specifier).startsWith(folder + sep)
    return isInside ? undefined : "leaves the package. Import the other package by its name"
  }
  const [, name = "", subpath = ""] = /^((?:@[^/]+\/)?[^/]*)(.*)$/.exec(specifier) ?? []
  // What isn't shipped as it is, such as a web app that is bundled, may also use what the root installs.
  const isShipped = manifest.files.some((/** @type {string} */ entry) => file.startsWith(join(folder, entry) + sep))
  const declared = {
    ...manifest.dependencies,
    ...manifest.peerDependencies,
    ...(!isShipped && { ...top.dependencies, ...top.devDependencies, ...manifest.devDependencies })
  }
  if (!(name in declared) && name !== manifest.name) return `needs ${name} in the package.json of ${manifest.name}`
  const other = byName.get(name)
  return other && !(`.${subpath}` in other.manifest.exports) ? `is not a public export of ${name}` : undefined
}

/** @type {(member: Package, path: Array<string>) => Array<string> | undefined} */
const cycleFrom = ({ manifest }, path) => {
  const longer = [...path, manifest.name]
  if (path.includes(manifest.name)) return longer.slice(path.indexOf(manifest.name))
  return Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })
    .flatMap((name) => byName.get(name) ?? [])
    .map((other) => cycleFrom(other, longer))
    .find(Boolean)
}

const cycle = packages.map((member) => cycleFrom(member, [])).find(Boolean)
if (cycle) report(`These packages depend on each other: ${cycle.join(" -> ")}.`)

const compiler = new API()
for (const member of packages) {
  const sources = filesMatching(posix.join("packages", member.name)).filter(
    (file) => /\.[cm]?[jt]sx?$/.test(file) && !/\/(test|typetest)\//.test(file)
  )
  for (const file of sources) {
    const { imports } = compiler.createSourceFileFromFile(join(root, file)).sourceFile
    for (const { text } of imports.filter(isStringLiteralLikeNode)) {
      const fault = faultOf(member, join(root, file), text)
      if (fault) report(`${file}: the import of "${text}" ${fault}.`)
    }
  }
}
compiler.close()
