import { join, posix } from "node:path"
import { pathToFileURL } from "node:url"
import { API, type Symbol, SymbolFlags } from "typescript/sync"
import { isEntryPoint, packages, root } from "../workspace.js"

/** Each entry point by its name below `effect-swarm/`, with its built files. */
const entryPoints = packages.flatMap(({ folder, manifest, name }) =>
  Object.entries<{ types: string; default: string }>(manifest.exports)
    .filter(([subpath]) => isEntryPoint(subpath))
    .map(([subpath, targets]) => ({
      name: posix.join(name, subpath),
      types: join(folder, targets.types),
      code: pathToFileURL(join(folder, targets.default)).href
    }))
)

export const compiler = new API({ cwd: root })

const { options } = compiler.parseConfigFile(join(root, "tsconfig.base.json"))

export const { checker } = compiler
  .createProgram(
    entryPoints.map(({ types }) => types),
    options
  )
  .getProject()

export const targetOf = (symbol: Symbol): Symbol =>
  symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol

export const isModule = (symbol: Symbol): boolean => (symbol.flags & SymbolFlags.ValueModule) !== 0

export interface Export {
  /** The module that holds it, such as `Swarm`, or the empty string. */
  readonly module: string
  readonly name: string
  readonly symbol: Symbol
  /** Whether it exists at run time, and not only as a type. */
  readonly isValue: boolean
}

const exportsOf = (parent: Symbol, module: string, values: Record<string, any> = {}): Array<Export> =>
  checker.getExportsOfModule(parent).flatMap((exported) => {
    const [{ name }, symbol] = [exported, targetOf(exported)]
    return isModule(symbol)
      ? exportsOf(symbol, name, values[name])
      : [{ module, name, symbol, isValue: name in values }]
  })

export const surface = await Promise.all(
  entryPoints.map(async ({ code, name, types }) => {
    const entry = checker.getSymbolOfSourceFile(types)
    if (!entry) throw new Error(`${types} exports nothing.`)
    const exports = exportsOf(entry, "", await import(code)).toSorted(
      (a, b) => a.module.localeCompare(b.module, "en") || a.name.localeCompare(b.name, "en")
    )
    return { name, exports }
  })
)
