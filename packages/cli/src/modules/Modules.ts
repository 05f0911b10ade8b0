import { Colony } from "@effect-swarm/colony"
import { Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { existsSync, statSync } from "node:fs"
import { join } from "node:path"
import { CommandError, messageOf } from "../terminal/CommandError.ts"
import { masked } from "../terminal/Screen.ts"
import * as Loader from "./Loader.ts"

export type Definition = Swarm.Any | Colony.Any

const isDefinition = (value: unknown): value is Definition => Swarm.isDefinition(value) || Colony.isColony(value)

export const swarmOf = (definition: Definition): Swarm.Any =>
  Colony.isColony(definition) ? definition.definition : definition

export const nameOf = (definition: Definition): string => swarmOf(definition).options.name

/** What a user's module exports, by name or as fields of its default export. */
export interface Module {
  readonly path: string
  /** The default export, or the one named `definition`, comes first. */
  readonly definitions: ReadonlyArray<Definition>
  readonly exports: Readonly<Record<string, unknown>>
}

/** The name of the module behind the command `colony`, and of its definition. */
export const builtInName = "builtin:colony"

/** A run stores its settings, so any of these can resume any of its runs. */
export const builtIn = (settings: Colony.Settings = {}): Module => ({
  path: builtInName,
  definitions: [Colony.define({ name: builtInName, ...settings })],
  exports: {}
})

const entries = ["swarm", "index"].flatMap((name) => ["ts", "mts", "js", "mjs"].map((type) => `${name}.${type}`))

export const misfit = (path: string, problem: string, details: ReadonlyArray<string> = []) =>
  new CommandError({ message: `The module "${path}" ${problem}`, details })

const fileOf = (path: string) => {
  if (!existsSync(path)) return misfit(path, "does not exist. Give the path of a file or a folder.")
  const file = statSync(path).isDirectory() ? entries.map((entry) => join(path, entry)).find(existsSync) : path
  return file ? Effect.succeed(file) : misfit(path, "is a folder with no swarm.ts or index.ts (or .mts, .js, .mjs).")
}

export const load = (path: string): Effect.Effect<Module, CommandError> =>
  Effect.gen(function* () {
    if (path === builtInName) return builtIn()
    const file = yield* fileOf(path)
    const named = yield* Effect.tryPromise({
      try: () => Loader.importFile(file),
      catch: (error) => misfit(path, "cannot be loaded:", masked(messageOf(error)).split("\n"))
    })
    const fields = Predicate.isRecord(named.default) && !isDefinition(named.default) ? named.default : {}
    const exports = { ...fields, ...named }
    const all = [...new Set([exports.default, exports.definition, ...Object.values(exports)])].filter(isDefinition)
    const definitions = all.filter((each) => !all.some((other) => Colony.isColony(other) && swarmOf(other) === each))
    if (definitions.length > 0) return { path, definitions, exports }
    // An empty file is CommonJS, whose default export is always there.
    const found = Object.keys(exports).filter((name) => name !== "default" || exports[name] !== fields)
    return yield* misfit(
      path,
      `exports no definition${found.length > 0 ? `, only: ${found.join(", ")}` : ""}. Add: export default Swarm.define({ … })`
    )
  })

/** The definition to run. */
export const definitionOf = ({ definitions, exports, path }: Module): Effect.Effect<Definition, CommandError> => {
  const [first] = definitions
  const isChosen = definitions.length === 1 || first === exports.default || first === exports.definition
  return first && isChosen
    ? Effect.succeed(first)
    : misfit(path, "exports several definitions. Make the one to run its default export.")
}
