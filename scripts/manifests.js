// Writes the fields of each package.json and tsconfig.json that follow from the others. With --check it only names the stale files.
import { readFileSync, writeFileSync } from "node:fs"
import { join, posix, relative } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { dependenciesOf, isEntryPoint, packages, readJson, root, scope } from "./workspace.js"

/** @typedef {Record<string, string>} Fields */

const top = readJson(join(root, "package.json"))

/** @type {(fields: Fields | undefined, change: (value: string, key: string) => string) => Fields} */
const mapValues = (fields = {}, change) =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]))

/** @param {Fields} fields */
const sorted = (fields) => Object.fromEntries(Object.entries(fields).toSorted(([a], [b]) => a.localeCompare(b, "en")))

/** @typedef {(typeof packages)[number]} Package */

/**
 * A package's entry points, and a subpath for each module that its root exports by name. TypeScript can't name a type
 * through `export * as`, so without these a project that emits declarations could not export what it infers.
 * @type {(member: Pick<Package, "folder" | "manifest">) => Record<string, Fields>}
 */
const exportsOf = ({ folder, manifest }) => {
  const entries = Object.entries(manifest.exports).filter(([subpath]) => isEntryPoint(subpath))
  const index = readFileSync(join(folder, "src/index.ts"), "utf8")
  const modules = [...index.matchAll(/^export \* as (\w+) from "\.\/(.+)\.ts"/gm)]
    .filter(([, , path]) => !entries.some(([, targets]) => targets.default === `./dist/${path}.js`))
    .map(([, name, path]) => [
      `./${name}`,
      { "effect-swarm-source": `./src/${path}.ts`, types: `./dist/${path}.d.ts`, default: `./dist/${path}.js` }
    ])
  return Object.fromEntries([...entries, ...modules])
}

/** @param {Package} member */
const memberManifest = ({ folder, manifest }) => ({
  ...manifest,
  version: top.version,
  license: top.license,
  files: [...new Set(["dist", "src", ...(manifest.files ?? [])])].toSorted(),
  type: "module",
  exports: exportsOf({ folder, manifest }),
  scripts: { ...manifest.scripts, prepack: "node ../../scripts/install.js && node ../../scripts/build.js" },
  ...(manifest.dependencies && {
    dependencies: mapValues(manifest.dependencies, (range, name) => (name.startsWith(scope) ? top.version : range))
  }),
  engines: top.engines
})

const rootManifest = () => {
  /** @type {Record<string, Fields>} */
  const exports = {}
  /** @type {Record<"bin" | "ranges" | "required", Fields>} */
  const { bin, ranges, required } = { bin: {}, ranges: {}, required: {} }
  for (const { folder, manifest, name } of packages) {
    for (const [subpath, targets] of Object.entries(exportsOf({ folder, manifest }))) {
      exports[`./${posix.join(name, subpath)}`] = mapValues(
        targets,
        (file, condition) => `./${posix.join(condition === "effect-swarm-source" ? "packages" : "dist", name, file)}`
      )
    }
    Object.assign(
      bin,
      mapValues(manifest.bin, (file) => posix.join("dist", name, file))
    )
    for (const [used, range] of Object.entries({ ...manifest.peerDependencies, ...manifest.dependencies })) {
      if (used.startsWith(scope)) continue
      if ((ranges[used] ??= range) !== range) {
        throw new Error(
          `${manifest.name} asks for ${used} ${range}, and another package for ${ranges[used]}. Pick one.`
        )
      }
      if (!manifest.peerDependenciesMeta?.[used]?.optional) required[used] = range
    }
  }
  const { effect: _, ...dependencies } = required
  const peers = Object.entries(sorted(ranges)).filter(([name]) => !(name in dependencies))
  const optional = peers.filter(([name]) => !(name in required))
  return {
    ...top,
    bin,
    exports,
    dependencies: sorted(dependencies),
    devDependencies: Object.fromEntries(Object.entries(top.devDependencies).filter(([name]) => !dependencies[name])),
    peerDependencies: Object.fromEntries(peers),
    peerDependenciesMeta: Object.fromEntries(optional.map(([name]) => [name, { optional: true }]))
  }
}

/** @param {Package} member */
const memberConfig = (member) => ({
  ...readJson(join(member.folder, "tsconfig.json")),
  references: dependenciesOf(member).map(({ name }) => ({ path: `../${name}` }))
})

const wanted = [
  [join(root, "package.json"), rootManifest()],
  ...packages.map((member) => [join(member.folder, "package.json"), memberManifest(member)]),
  ...packages.map((member) => [join(member.folder, "tsconfig.json"), memberConfig(member)])
]

for (const [file, manifest] of wanted) {
  if (isDeepStrictEqual(readJson(file), manifest)) continue
  if (process.argv.includes("--check")) {
    console.error(`${relative(root, file)} is out of date. Run: npm run manifests`)
    process.exitCode = 1
  } else {
    writeFileSync(file, `${JSON.stringify(manifest, null, 2)}\n`)
  }
}
