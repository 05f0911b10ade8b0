import { readFileSync, writeFileSync } from "node:fs"
import { chart } from "./chart.ts"
import { interruption } from "./harness.ts"
import { measure } from "./measure.ts"
import { readOptions } from "./options.ts"
import { report } from "./report.ts"

const options = readOptions()
process.env.BENCH_SMALL = options.small ? "true" : ""

// The sample then fails, which stops its server and removes its files.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interruption.abort())

const results = await measure(options).catch((error: Error) => {
  console.error(interruption.signal.aborted ? "Interrupted." : error.message)
  process.exit(1)
})
const { markdown, verdicts } = report(results, !options.small)

const suites = Object.values(results.suites)
const isOneSuite = suites.length === 1 && Object.keys(results.stores).length === 0
console.log(options.json ? JSON.stringify(isOneSuite ? suites[0] : { ...results, verdicts }) : markdown)

if (options.full && options.stores.every((store) => results.stores[store])) {
  const page = new URL("../docs/performance.md", import.meta.url)
  const figures = /(?<=<!-- figures -->\n\n).*(?=\n\n<!-- end of figures -->)/s
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(figures, () => markdown)
  )
  writeFileSync(new URL("benchmark.svg", page), chart(results))
  console.error("Updated docs/performance.md and docs/benchmark.svg.")
}
