import { readFileSync, writeFileSync } from "node:fs"
import { chart } from "./chart.ts"
import { headline, report } from "./report.ts"
import type { Results } from "./results.ts"

const sections = [
  { file: "docs/performance.md", mark: "figures", render: (results: Results) => report(results, true).markdown },
  { file: "README.md", mark: "headline", render: headline }
]

const around = (root: URL, file: string, mark: string) => {
  const text = readFileSync(new URL(file, root), "utf8")
  const [opening, closing] = [`<!-- ${mark} -->`, `<!-- end of ${mark} -->`]
  const [start, end] = [text.indexOf(opening), text.indexOf(closing)]
  if (start < 0 || end < start) throw new Error(`${file} needs ${opening} and ${closing} around its figures.`)
  return { before: text.slice(0, start + opening.length), after: text.slice(end) }
}

/** Throws if a page has no place for its figures, which is better known before the measuring. */
export const checkPages = (root: URL): void => sections.forEach(({ file, mark }) => around(root, file, mark))

/** Rewrites the figures in the pages under `root`, and draws the chart. */
export const publish = (root: URL, results: Results): void => {
  for (const { file, mark, render } of sections) {
    const { after, before } = around(root, file, mark)
    writeFileSync(new URL(file, root), [before, render(results), after].join("\n\n"))
  }
  writeFileSync(new URL("docs/benchmark.svg", root), chart(results))
}
