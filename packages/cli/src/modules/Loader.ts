import { readFile } from "node:fs/promises"
import { register, type ResolveHook } from "node:module"
import { pathToFileURL } from "node:url"
import { compileFunction } from "node:vm"
import { manifest } from "./Package.ts"

// Node takes this file's exports named resolve, load and initialize for hooks.

const ownPrefix = manifest.name === "effect-swarm" ? "effect-swarm/" : "@effect-swarm/"

/** Node's own test: a file is CommonJS if it compiles as the body of a function. */
const isCommonJs = (source: string) => {
  try {
    compileFunction(source)
    return true
  } catch {
    return false
  }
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
    // Installed by itself, the command lacks some packages, such as rounds.
    return from(specifier.replace(/^@?effect-swarm\//, ownPrefix), import.meta.url).catch(() => from(specifier))
  }
  const resolved = await from(specifier)
  const url = new URL(resolved.url)
  const isOwnCode = url.protocol === "file:" && /\.[jt]sx?$/.test(url.pathname) && !url.href.includes("/node_modules/")
  if (!isOwnCode || resolved.format?.startsWith("module")) return resolved
  return isCommonJs(await readFile(url, "utf8")) ? resolved : { ...resolved, format: "module" }
}

let installed: Promise<unknown> | undefined

/** Imports a TypeScript or JavaScript file. The hook above goes in first, so that tsx sees the formats that it decides. */
export const importFile = async (file: string): Promise<Record<string, unknown>> => {
  await (installed ??= import("tsx/esm/api").then((tsx) => {
    register(import.meta.url)
    return tsx.register()
  }))
  // Spreading gives a plain object, whatever the module exports.
  return { ...(await import(pathToFileURL(file).href)) }
}
