import { execFile, spawnSync } from "node:child_process"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { root } from "../workspace.js"
import type { Page } from "./pages.ts"

/** A block, after those that it continues. Each line has the number that it has on the page. */
export interface Program {
  readonly page: string
  readonly line: number
  readonly source: string
  readonly runs: boolean
}

// Inside the root package, "effect-swarm/core" is its built files, as it is for a user.
const project = join(root, ".swarm/docs")

const fileOf = ({ line, page }: Program, extension: string) => join(project, page, `${line}`, `main.${extension}`)

export const programsOf = ({ blocks, path }: Page): Array<Program> => {
  const programs: Array<Program> = []
  for (const { code, language, line, marks } of blocks) {
    if (language !== "ts") continue
    const before = marks.includes("continues") ? programs.at(-1) : undefined
    const { runs = true, source = "" } = before ?? {}
    const gap = "\n".repeat(line + 1 - source.split("\n").length)
    programs.push({ page: path, line, source: source + gap + code, runs: runs && !marks.includes("no-run") })
  }
  return programs
}

/** Compiles them all in one run, with the strictness of a new TypeScript project, and gives the errors. */
export const compile = (programs: ReadonlyArray<Program>): Array<string> => {
  rmSync(project, { recursive: true, force: true })
  for (const program of programs) {
    mkdirSync(dirname(fileOf(program, "ts")), { recursive: true })
    writeFileSync(fileOf(program, "ts"), program.source)
  }
  if (programs.length === 0) return []
  const compilerOptions = { noUnusedLocals: false, lib: ["ES2023", "DOM"], inlineSourceMap: true }
  writeFileSync(
    join(project, "tsconfig.json"),
    JSON.stringify({ extends: join(root, "tsconfig.base.json"), compilerOptions })
  )
  // The engine is loaded as an installed package would be.
  const test = { include: ["main.js"], server: { deps: { external: [`${root}dist/`] } } }
  writeFileSync(join(project, "vitest.config.js"), `export default ${JSON.stringify({ test })}`)
  const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--pretty", "false"]
  const { status, stderr, stdout } = spawnSync(process.execPath, tsc, { cwd: project, encoding: "utf8" })
  return status === 0 ? [] : [(stdout + stderr).replace(/\/\d+\/main\.ts\((\d+),(\d+)\)/g, ":$1:$2").trim()]
}

/** Runs a compiled program in a folder of its own, with no key or address from the environment, and gives its faults. */
export const run = (program: Program): Promise<Array<string>> =>
  new Promise((resolve) => {
    const file = fileOf(program, "js")
    const isTest = program.source.includes('from "@effect/vitest"')
    const args = isTest
      ? [
          join(root, "node_modules/vitest/vitest.mjs"),
          "run",
          "--config",
          join(project, "vitest.config.js"),
          "--root",
          "."
        ]
      : ["--enable-source-maps", file]
    const options = { cwd: dirname(file), env: {}, timeout: 60_000, killSignal: "SIGKILL" } as const
    execFile(process.execPath, args, options, (error, stdout, stderr) => {
      const block = `${program.page}:${program.line}: the block`
      if (error) return resolve([`${block} ${error.killed ? "did not end" : "failed"}.\n${stdout}${stderr}`])
      const promised = [...program.source.matchAll(/\/\/ prints (.+)/g)].map(([, text = ""]) => text)
      const lines = stdout.split("\n")
      resolve(
        promised.filter((text) => !lines.includes(text)).map((text) => `${block} did not print ${text}\n${stdout}`)
      )
    })
  })
