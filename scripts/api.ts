// Usage: npm run api -- [--check]
// Writes a report of each entry point's public API to api/. With --check it only compares them.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { format } from "oxfmt"
import type { Symbol } from "typescript/sync"
import { print } from "./api/declarations.ts"
import { compiler, type Export, surface } from "./api/surface.ts"
import { readJson, root } from "./workspace.js"

const fullName = ({ module, name }: Export) => (module ? `${module}.${name}` : name)

// A declaration is printed once: where it is first exported, or else in the first report that needs it.
const entries = surface.toSorted((a, b) => Number(b.name === "core") - Number(a.name === "core"))
const homes = new Map(entries.flatMap(({ exports }) => exports.map((one) => [one.symbol, one] as const)).toReversed())
const unexported = new Set<Symbol>()

const nameOf = (symbol: Symbol) => {
  const home = homes.get(symbol)
  if (!home) unexported.add(symbol)
  return home ? fullName(home) : symbol.name
}

// The module around the declarations lets them do without bodies. Its indentation is taken off again.
const style = { ...readJson(join(root, ".oxfmtrc.json")), printWidth: 122, objectWrap: "collapse" }

const section = async (title: string, declarations: ReadonlyArray<string>) => {
  const source = `declare module "" {\n${declarations.join("\n\n")}\n}`
  const { code, errors } = await format("api.d.ts", source, style)
  if (errors.length > 0) throw new Error(`${title} can't be formatted: ${errors[0]?.message}\n${errors[0]?.codeframe}`)
  const body = code.trim().split("\n").slice(1, -1).join("\n").replace(/^ {2}/gm, "")
  return `## ${title}\n\n\`\`\`ts\n${body}\n\`\`\`\n`
}

const reportOf = async ({ exports, name }: (typeof surface)[number]) => {
  const known = new Set(unexported)
  const sections = [`# effect-swarm/${name}\n\nWritten by \`npm run api\`.\n`]
  for (const module of new Set(exports.map((one) => one.module))) {
    const declarations = exports
      .filter((one) => one.module === module)
      .map((one) =>
        homes.get(one.symbol) === one ? print(one, nameOf) : `// ${one.name} is the same as ${nameOf(one.symbol)}.`
      )
    sections.push(await section(module || "Top level", declarations))
  }
  // Printing one may add others, which this loop then reaches too.
  const used: Array<string> = []
  for (const symbol of unexported)
    if (!known.has(symbol)) used.push(print({ symbol, name: symbol.name, isValue: false }, nameOf))
  if (used.length > 0) sections.push(await section("Used above, and not exported", used.toSorted()))
  return sections.join("\n")
}

const folder = join(root, "api")
const wanted = new Map<string, string>()
for (const entry of entries) wanted.set(`${entry.name.replace("/", "-")}.md`, await reportOf(entry))
compiler.close()

if (process.argv.includes("--check")) {
  const stored = (file: string) =>
    existsSync(join(folder, file)) ? readFileSync(join(folder, file), "utf8") : undefined
  const stale = [...new Set([...wanted.keys(), ...readdirSync(folder)])].filter(
    (file) => stored(file) !== wanted.get(file)
  )
  for (const file of stale) console.error(`api/${file} no longer matches. Run: npm run api, and read the diff.`)
  if (stale.length > 0) process.exitCode = 1
} else {
  rmSync(folder, { recursive: true, force: true })
  mkdirSync(folder)
  for (const [file, report] of wanted) writeFileSync(join(folder, file), report)
}
