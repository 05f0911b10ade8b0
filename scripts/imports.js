// Checks that a package imports only what it declares, and only the public exports of other packages; that its files
// keep to the layout and are named alike; and that neither packages nor files import each other in a circle.
import { isBuiltin } from "node:module"
import { dirname, join, posix, sep } from "node:path"
import { isStringLiteralLikeNode } from "typescript/ast/is"
import { API } from "typescript/sync"
import { layoutFaults, nameFault } from "./layout.js"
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

/** @type {(subject: string, edges: Map<string, Array<string>>) => void} */
const reportCircles = (subject, edges) => {
  const visited = new Set()
  /** @type {(node: string, path: Array<string>) => void} */
  const visit = (node, path) => {
    if (path.includes(node))
      report(`These ${subject} import each other: ${[...path.slice(path.indexOf(node)), node].join(" -> ")}.`)
    if (visited.has(node)) return
    visited.add(node)
    for (const next of edges.get(node) ?? []) visit(next, [...path, node])
  }
  for (const node of edges.keys()) visit(node, [])
}

reportCircles(
  "packages",
  new Map(
    packages.map(({ manifest }) => [
      manifest.name,
      Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })
    ])
  )
)

/** @type {Map<string, Array<string>>} */
const importsByFile = new Map()
const compiler = new API()
for (const member of packages) {
  const sources = filesMatching(posix.join("packages", member.name)).filter(
    (file) => /\.[cm]?[jt]sx?$/.test(file) && !/\/(test|typetest)\//.test(file)
  )
  for (const file of sources) {
    const { imports } = compiler.createSourceFileFromFile(join(root, file)).sourceFile
    const specifiers = imports.filter(isStringLiteralLikeNode).map(({ text }) => text)
    const targets = specifiers.map((text) => (text.startsWith(".") ? posix.join(posix.dirname(file), text) : text))
    importsByFile.set(file, targets)
    for (const text of specifiers) {
      const fault = faultOf(member, join(root, file), text)
      if (fault) report(`${file}: the import of "${text}" ${fault}.`)
    }
    for (const fault of [...nameFault(file), ...layoutFaults(file, targets)]) report(`${file}: ${fault}.`)
  }
}
compiler.close()

reportCircles("files", importsByFile)
