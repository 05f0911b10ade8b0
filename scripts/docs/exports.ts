import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { isModuleNamespaceObject } from "node:util/types"
import { isEntryPoint, readJson, root } from "../workspace.js"
import type { Page } from "./pages.ts"

/** These serve only this repository's packages, and promise nothing. */
const isInternal = (subpath: string) =>
  subpath.endsWith("/internal") || ["./store-sql", "./store-connection"].includes(subpath)

/** A module's values as a user writes them, such as `Swarm.define`. */
const namesIn = (module: object): Array<string> =>
  Object.entries(module).flatMap(([name, value]) =>
    isModuleNamespaceObject(value) ? namesIn(value).map((member) => `${name}.${member}`) : [name]
  )

/** A fault for each value of a built, public entry point that no code in the README or under docs/ names. */
export const undocumentedExports = async (pages: ReadonlyArray<Page>): Promise<Array<string>> => {
  const code = pages
    .filter(({ path }) => path === "README.md" || path.startsWith("docs/"))
    .flatMap(({ blocks, spans }) => [...spans, ...blocks.map((block) => block.code)])
    .join("\n")
  const subpaths: Record<string, { default: string }> = readJson(join(root, "package.json")).exports
  const faults: Array<string> = []
  for (const [subpath, targets] of Object.entries(subpaths)) {
    if (!isEntryPoint(subpath) || isInternal(subpath)) continue
    for (const name of namesIn(await import(pathToFileURL(join(root, targets.default)).href))) {
      if (new RegExp(`\\b${name.replaceAll(".", "\\.")}\\b`).test(code)) continue
      faults.push(`${join("effect-swarm", subpath)} exports ${name}, which no doc names. Unexport it, or document it.`)
    }
  }
  return faults
}
