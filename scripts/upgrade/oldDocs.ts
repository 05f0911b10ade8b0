import * as Effect from "effect/Effect"
import { readdirSync, readFileSync } from "node:fs"
import { availableParallelism } from "node:os"
import { join } from "node:path"
import { type Page, readPage } from "../docs/pages.ts"
import { compile, type Program, programsOf, run } from "../docs/programs.ts"
import { root } from "../workspace.js"
import { type Patch, patches } from "./patches.ts"
import { release } from "./release.ts"
import type { Report } from "./scenarios.ts"

const oneLine = (text: string) => text.replace(/\s+/g, " ")

/** The page's programs after these patches, named as if the page were in `folder`. */
const patched = (page: Page, some: ReadonlyArray<Patch>, folder: string) => {
  const own = some.filter((patch) => patch.page === page.path)
  const blocks = page.blocks.map((block) => ({
    ...block,
    code: own.reduce((code, { from, to }) => code.replaceAll(from, () => to), block.code)
  }))
  return programsOf({ ...page, blocks, path: `${folder}/${page.path}` })
}

const faultsOf = async (programs: ReadonlyArray<Program>) => {
  const errors = compile(programs)
  if (errors.length > 0) return errors
  const runs = Effect.forEach(
    programs.filter((program) => program.runs),
    (program) => Effect.promise(() => run(program)),
    { concurrency: availableParallelism() }
  )
  return (await Effect.runPromise(runs)).flat()
}

/** Compiles and runs the programs of the old release's README and docs on today's packages. */
export const oldPrograms = async (tree: string): Promise<Report> => {
  const docs = readdirSync(join(tree, "docs")).filter((name) => name.endsWith(".md"))
  const pages = ["README.md", ...docs.map((name) => `docs/${name}`)].map((path) => readPage(tree, path))
  const programs = pages.flatMap((page) => patched(page, patches, release))
  const faults = await faultsOf(programs)

  const changelog = oneLine(readFileSync(join(root, "CHANGELOG.md"), "utf8"))
  for (const patch of patches) {
    const subject = `The patch of ${patch.page} for "${patch.step}"`
    if (!changelog.includes(oneLine(patch.step))) faults.push(`${subject} names no step of CHANGELOG.md.`)
    const others = patches.filter((other) => other !== patch)
    const without = pages.filter(({ path }) => path === patch.page).flatMap((page) => patched(page, others, "without"))
    if ((await faultsOf(without)).length === 0) faults.push(`${subject} is not needed. Remove it.`)
  }
  const ran = programs.filter(({ runs }) => runs).length
  return { summary: `${programs.length} programs, of which ${ran} are run, with ${patches.length} patches`, faults }
}
