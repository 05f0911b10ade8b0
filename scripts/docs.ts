// Usage: npm run docs -- [PAGE...]
// Checks the links and code blocks of every Markdown file, and that the docs name every exported value.
// CONTRIBUTING.md has the marks that a block can have.
import * as Effect from "effect/Effect"
import { spawnSync } from "node:child_process"
import { availableParallelism } from "node:os"
import { relative } from "node:path"
import { brokenLinks } from "./docs/links.ts"
import { undocumentedExports } from "./docs/exports.ts"
import { type Block, type Page, pages } from "./docs/pages.ts"
import { compile, programsOf, run } from "./docs/programs.ts"
import { root } from "./workspace.js"

/** What is wrong with a block, short of compiling it. */
const faultOf = ({ code, language, marks }: Block): string | undefined => {
  const unknown = marks.find((mark) => mark !== "continues" && mark !== "no-run")
  if (unknown) return `"${unknown}" is no mark. Use continues or no-run.`
  if (/^(typescript|javascript|tsx|[cm]?jsx?)$/.test(language)) return "only ts blocks are compiled. Make it one."
  if (code.includes('"@effect-swarm/')) return "import from effect-swarm/…, which a git install provides."
  return language === "sh" ? spawnSync("bash", ["-n"], { input: code, encoding: "utf8" }).stderr : undefined
}

/** The page whose programs show that nobody has to import Effect. */
const withoutEffect = "docs/promises.md"

const effectImportIn = ({ code }: Block): string | undefined => {
  const [name] = /(?<=\b(?:from|import|require)\s*\(?\s*["'`])@?effect(?:\/[^"'`]*)?(?=["'`])/.exec(code) ?? []
  return name && `it imports ${name}, and no program on this page may need Effect.`
}

const badBlocks = ({ blocks, path }: Page) =>
  blocks.flatMap((block) => {
    const fault = faultOf(block) || (path === withoutEffect && effectImportIn(block))
    return fault ? [`${path}:${block.line}: ${fault}`] : []
  })

const named = process.argv.slice(2).map((path) => relative(root, path))
const chosen = pages.filter(({ path }) => named.length === 0 || named.includes(path))
const programs = chosen.flatMap(programsOf)
const errors = compile(programs)
const runnable = errors.length === 0 ? programs.filter(({ runs }) => runs) : []
const failures = await Effect.runPromise(
  Effect.forEach(runnable, (program) => Effect.promise(() => run(program)), { concurrency: availableParallelism() })
)

const faults = [
  ...named.filter((name) => !chosen.some(({ path }) => path === name)).map((name) => `There is no page ${name}.`),
  ...chosen.flatMap(brokenLinks),
  ...chosen.flatMap(badBlocks),
  ...(await undocumentedExports(pages)),
  ...errors,
  ...failures.flat()
]
for (const fault of faults) console.error(fault)
console.log(`Pages: ${chosen.length}. Compiled: ${programs.length}. Run: ${runnable.length}. Faults: ${faults.length}.`)
if (faults.length > 0) process.exitCode = 1
