import { interruption } from "./harness.ts"
import { measure } from "./measure.ts"
import { readOptions } from "./options.ts"
import { checkPages, publish } from "./publish.ts"
import { report } from "./report.ts"

const root = new URL("..", import.meta.url)
const options = readOptions()
process.env.BENCH_SMALL = options.small ? "true" : ""

// The sample then fails, which stops its server and removes its files.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interruption.abort())

const main = async () => {
  if (options.whole) checkPages(root, options.whole)
  const results = await measure(options)
  const { markdown, verdicts } = report(results, !options.small)

  const suites = Object.values(results.suites)
  const isOneSuite = suites.length === 1 && Object.keys(results.stores).length === 0
  console.log(options.json ? JSON.stringify(isOneSuite ? suites[0] : { ...results, verdicts }) : markdown)

  if (options.whole && options.stores.every((store) => results.stores[store])) {
    console.error(`Updated ${publish(root, options.whole, results).join(", ")}.`)
  }
}

await main().catch((error: Error) => {
  console.error(interruption.signal.aborted ? "Interrupted." : error.message)
  process.exit(1)
})
