import { readFile } from "node:fs/promises"
import { register, type ResolveHook } from "node:module"

let ownPrefix = ""

export const initialize = (prefix: string): void => {
  ownPrefix = prefix
}

/**
 * Node's resolve hook. A module gets this command's copy of Effect and of effect-swarm, under either name, and a file
 * that is written as an ES module is one, whatever the nearest package.json says. As CommonJS it would get other copies.
 */
export const resolve: ResolveHook = async (specifier, context, next) => {
  const { conditions, importAttributes, parentURL } = context
  const from = async (name: string, parent = parentURL) =>
    next(name, { conditions, importAttributes, parentURL: parent })
  if (/^(effect|@?effect-swarm)(\/|$)/.test(specifier)) {
    return from(specifier.replace(/^@?effect-swarm\//, ownPrefix), import.meta.url).catch(() => from(specifier))
  }
  const resolved = await from(specifier)
  const url = new URL(resolved.url)
  const isOwnCode = url.protocol === "file:" && /\.[jt]sx?$/.test(url.pathname) && !url.href.includes("/node_modules/")
  if (!isOwnCode || resolved.format?.startsWith("module")) return resolved
  const isModule = /^(import|export)[\s{*"']/m.test((await readFile(url, "utf8")).trimStart())
  return isModule ? { ...resolved, format: "module" } : resolved
}

let installed: Promise<unknown> | undefined

/** Lets `import` load TypeScript. The hook above goes in first, so that tsx sees the formats that it decides. */
export const install = (packageName: string): Promise<unknown> =>
  (installed ??= import("tsx/esm/api").then((tsx) => {
    register(import.meta.url, { data: packageName === "effect-swarm" ? "effect-swarm/" : "@effect-swarm/" })
    return tsx.register()
  }))
