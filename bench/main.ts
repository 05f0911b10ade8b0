import { execFile, fork } from "node:child_process"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { cpus } from "node:os"
import { fileURLToPath } from "node:url"
import { parseArgs, promisify } from "node:util"
import * as Struct from "effect/Struct"
import { median } from "./harness.ts"
import { startSite, type StoreName, storeNames } from "./stores.ts"
import { type Figures, type WorkloadName, workloads } from "./workloads.ts"

const usage = `Usage: npm run bench -- [${Struct.keys(workloads).join("|")}]... [--store ${storeNames.join("|")}]... [--json]`

const refuse = (problem: string): never => {
  console.error(`${problem}\n${usage}`)
  process.exit(2)
}

const parse = () => {
  try {
    return parseArgs({
      allowPositionals: true,
      options: { store: { type: "string", multiple: true }, json: { type: "boolean" } }
    })
  } catch (error) {
    return refuse(error instanceof Error ? error.message : String(error))
  }
}

const choose = <Name extends string>(
  known: ReadonlyArray<Name>,
  given: ReadonlyArray<string> = [],
  otherwise = known
) =>
  given.length === 0
    ? otherwise
    : given.map((name) => known.find((each) => each === name) ?? refuse(`${JSON.stringify(name)} is not known.`))

const { positionals, values } = parse()

const suites = readdirSync(new URL("suites", import.meta.url)).flatMap((file) => /^(.+)\.ts$/.exec(file)?.[1] ?? [])

const runSuite = async (name: string): Promise<Figures> => {
  const child = fork(fileURLToPath(new URL("suite.ts", import.meta.url)), [name], {
    execArgv: ["--import", import.meta.resolve("tsx")],
    stdio: ["ignore", 2, 2, "ipc"]
  })
  let figures: Figures | undefined
  child.on("message", (message: Figures) => (figures = message))
  await once(child, "close")
  if (!figures) throw new Error(`The suite ${name} failed.`)
  return figures
}

if (positionals.length > 0 && positionals.every((name) => suites.includes(name))) {
  const all: Record<string, Figures> = {}
  for (const name of positionals) all[name] = await runSuite(name)
  const shown = positionals.length === 1 ? Object.values(all)[0] : all
  console.log(JSON.stringify(shown, null, values.json ? 0 : 2))
  process.exit()
}

// Filling a store with 100,000 runs takes minutes, so that workload runs only by name, and once.
const chosen = choose(
  Struct.keys(workloads),
  positionals,
  Struct.keys(workloads).filter((name) => name !== "history")
)

const sample = async (workload: WorkloadName, store: StoreName, address: string): Promise<Figures> => {
  const script = fileURLToPath(new URL("sample.ts", import.meta.url))
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--import",
    import.meta.resolve("tsx"),
    script,
    workload,
    store,
    address
  ])
  return JSON.parse(stdout)
}

const measure = async (store: StoreName, address: string) => {
  const figures: Figures = {}
  for (const workload of chosen) {
    // The memory store has no indexes to measure.
    if (workload === "history" && store === "memory") continue
    console.error(`${store}: ${workload}`)
    const samples: Array<Figures> = []
    while (samples.length < (workload === "history" ? 1 : 3)) samples.push(await sample(workload, store, address))
    for (const row of Object.keys(samples[0] ?? {})) figures[row] = median(samples.map((each) => each[row] ?? NaN))
  }
  const [small, big] = [figures["fan, tasks/s"], figures["fan at 100,000, tasks/s"]]
  return small && big ? { ...figures, "fan, time a task at 100,000 over 10,000": small / big } : figures
}

const results: Record<string, Figures> = {}
for (const store of choose(storeNames, values.store)) {
  const site = await startSite(store)
  if (!site) console.error(`Skipping ${store}: its server is not installed.`)
  else results[store] = await measure(store, site.address).finally(site.stop)
}

const show = (value: number | undefined) =>
  value?.toLocaleString("en-US", { maximumFractionDigits: value < 100 ? 2 : 0 }) ?? ""

const table = () => {
  const columns = Object.values(results)
  const rows = [...new Set(columns.flatMap(Object.keys))].map((row) => [
    row,
    ...columns.map((figures) => show(figures[row]))
  ])
  const lines = [["Median of 3", ...Object.keys(results)], ...rows].map(
    ([label = "", ...cells]) => label.padEnd(42) + cells.map((cell) => cell.padStart(10)).join("")
  )
  return [`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`, "", ...lines].join("\n")
}

console.log(values.json ? JSON.stringify(results) : table())
