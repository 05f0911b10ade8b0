import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"

// Compiled samples of the benchmark import this too, from another depth.
const root = join(createRequire(import.meta.url).resolve("vitest/package.json"), "../../..")

/** The oldest that users may have. npm fetches it. */
export const oldestTypeScript = "5.9.3"

/** Checks a user's files against the built packages, with this project's TypeScript or else with that version. */
export const check = async (files: Record<string, string>, version?: string) => {
  mkdirSync(join(root, ".swarm"), { recursive: true })
  const cwd = mkdtempSync(join(root, ".swarm/types-"))
  const compilerOptions = {
    strict: true,
    noUncheckedIndexedAccess: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    skipLibCheck: true,
    noEmit: true
  }
  for (const [name, text] of Object.entries({ ...files, "tsconfig.json": JSON.stringify({ compilerOptions }) }))
    writeFileSync(join(cwd, name), text)
  const flags = ["--pretty", "false", "--extendedDiagnostics"]
  const [command, args] = version
    ? ["npm", ["exec", "--yes", "--package", `typescript@${version}`, "--", "tsc"]]
    : [process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "--singleThreaded"]]
  const printed = await new Promise<string>((resolve) =>
    execFile(command, [...args, ...flags], { cwd, maxBuffer: Infinity }, (_, stdout, stderr) =>
      resolve(stdout + stderr)
    )
  )
  rmSync(cwd, { recursive: true })
  const figure = (name: string) => {
    const [, value] = new RegExp(`^${name}: +([\\d.]+)`, "m").exec(printed) ?? []
    if (value === undefined) throw new Error(`The compiler did not run:\n${printed}`)
    return Number(value)
  }
  return {
    errors: Array.from(
      printed.matchAll(/^(.+?)\((\d+),\d+\): error TS\d+: (.*(?:\n .*)*)/gm),
      ([, file, line, message = ""]) => ({
        at: `${file}:${line}`,
        message
      })
    ),
    instantiations: figure("Instantiations"),
    seconds: figure("Check time")
  }
}

/** A definition with this many bindings, half of them agents, and ten typed tasks for each, whose outputs are all read. */
export const definitionOf = (bindings: number): string => {
  const each = <A>(count: number, make: (index: number) => A) =>
    Array.from({ length: count }, (_, index) => make(index))
  const isAgent = (index: number) => index % 2 === 1
  const names = (agents: boolean) => each(bindings, (index) => (isAgent(index) === agents ? `b${index},` : "")).join("")
  const binding = (index: number) =>
    isAgent(index)
      ? `const b${index} = Agent.make({
          input: z.object({ in${index}: z.string() }),
          output: z.object({ out${index}: z.number() }),
          spawn: ({ out${index} }) => [{ key: "next", reducer: b${index - 1}, input: { in${index - 1}: String(out${index}) } }]
        })`
      : `const b${index} = Reducer.make({
          input: Schema.Struct({ in${index}: Schema.String }),
          execute: async (_, { input }) => ({ out${index}: input.in${index}.length })
        })`
  const task = (index: number) => {
    const of = index % bindings
    const work = isAgent(of) ? `agent: "b${of}", prompt: "Go."` : `reducer: "b${of}"`
    return `const t${index} = Big.task({ id: "t${index}", ${work}, input: { in${of}: "" }, dependsOn: [${index > 0 ? `t${index - 1}` : ""}] })`
  }
  return `
    import { Agent, Reducer, Swarm } from "@effect-swarm/core"
    import * as Effect from "effect/Effect"
    import * as Schema from "effect/Schema"
    import { z } from "zod"
    ${each(bindings, binding).join("\n")}
    const Big = Swarm.define({ name: "big", agents: { ${names(true)} }, reducers: { ${names(false)} } })
    ${each(bindings * 10, task).join("\n")}
    export const program = Effect.gen(function* () {
      const run = yield* (yield* Big).run({ scope: "acme", tasks: [${each(bindings * 10, (index) => `t${index}`)}] })
      const snapshot = yield* run.result
      ${each(bindings * 10, (index) => `Swarm.outputOf(snapshot, t${index}) satisfies { out${index % bindings}: number } | undefined`).join("\n")}
    }).pipe(Effect.provide(Big.layer))`
}
