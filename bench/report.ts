import { agentWorkloads } from "./agents/workloads.ts"
import { us } from "./engines.ts"
import type { Results } from "./measure.ts"
import { shapes } from "./speed.ts"
import { type StoreName, storeNames } from "./stores.ts"
import { growthMeasures, meets, speedTargets, standing, suiteMeasures, type Target } from "./targets.ts"

const storeTitles: Record<StoreName, string> = {
  memory: "Memory",
  sqlite: "SQLite",
  postgres: "Postgres",
  redis: "Redis"
}

export const storesIn = ({ stores }: Results) =>
  storeNames.flatMap((store) => (stores[store] ? [{ store, title: storeTitles[store], engines: stores[store] }] : []))

export const show = (value: number | undefined): string =>
  value?.toLocaleString("en-US", { maximumFractionDigits: value < 100 ? 2 : 0 }) ?? ""

const showTarget = (target: Target | undefined) => (target ? `${target[0]} ${show(target[1])}` : "")

type Row = ReadonlyArray<string>

/** A Markdown table whose first `labels` columns are text, or nothing if it has no rows. */
const table = (head: Row, labels: number, rows: ReadonlyArray<Row>): Array<string> => {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...rows].map((row) => row[column]?.length ?? 0)))
  const line = (row: Row) =>
    `| ${widths.map((width, n) => (n < labels ? row[n]?.padEnd(width) : row[n]?.padStart(width))).join(" | ")} |`
  const rule = widths.map((width, n) => (n < labels ? "-" : ":").padStart(width, "-"))
  return rows.length > 0 ? [[head, rule, ...rows].map(line).join("\n")] : []
}

export interface Verdict {
  readonly measure: string
  readonly value: number
  readonly target: string
  readonly pass: boolean
}

/** The results as Markdown, and the verdict on each figure that has a target. */
export const report = (results: Results, judging: boolean) => {
  const verdicts: Array<Verdict> = []
  const judged = (measure: string, value: number | undefined, target: Target | undefined) => {
    if (!judging || value === undefined || !target) return show(value)
    const pass = meets(value, target)
    verdicts.push({ measure, value, target: showTarget(target), pass })
    return `${show(value)} ${pass ? "pass" : "MISS"}`
  }

  const byStore = storesIn(results)
  const ran = shapes.filter((shape) => byStore.some(({ engines }) => engines[us]?.[shape] !== undefined))

  const agents = byStore.flatMap(({ engines, title }) =>
    agentWorkloads.flatMap((name) =>
      Object.entries(engines).flatMap(([engine, figures]) => {
        const cells = [name, `${name}CpuMillis`, `${name}Megabytes`].map((figure) => show(figures[figure]))
        return cells.some(Boolean) ? [[title, name, engine, ...cells]] : []
      })
    )
  )
  const speed = byStore.flatMap(({ engines, title }) =>
    Object.entries(engines).flatMap(([engine, figures]) => {
      const cells = ran.map((shape) => show(figures[shape]))
      return cells.some(Boolean) ? [[title, engine, ...cells]] : []
    })
  )
  const standings = byStore.flatMap(({ engines, store, title }) =>
    ran.flatMap((shape) => {
      const [value, target] = [standing(engines, shape), speedTargets[store]?.[shape]]
      const measure = shape === "straggler" ? "`straggler`, over the ideal time" : `\`${shape}\`, over the fastest peer`
      return value && target ? [[title, measure, showTarget(target), judged(`${store} ${shape}`, value, target)]] : []
    })
  )
  const growth = Object.entries(growthMeasures).flatMap(([name, [label, target]]) => {
    const cells = byStore.map(({ engines, store }) => judged(`${store} ${name}`, engines[us]?.[name], target))
    return cells.some(Boolean) ? [[label, showTarget(target), ...cells]] : []
  })
  const others = Object.entries(results.suites).flatMap(([suite, figures]) =>
    Object.entries(figures).map(([name, value]) => {
      const [label, target] = suiteMeasures[suite]?.[name] ?? [name]
      return [suite, label, showTarget(target), judged(`${suite} ${name}`, value, target)]
    })
  )

  const units = ran.map((shape) => `${shape}, ${shape === "straggler" ? "× ideal" : "tasks/s"}`)
  const met = verdicts.filter(({ pass }) => pass).length
  const parts = [
    `Measured with ${results.machine}.`,
    ...table(["Store", "Workload", "Engine", "Steps/s", "CPU ms a step", "Peak RSS, MB"], 3, agents),
    ...table(["Store", "Engine", ...units], 2, speed),
    ...table(["Store", "Speed", "Target", "Result"], 2, standings),
    ...table(["Growth", "Target", ...byStore.map(({ title }) => title)], 1, growth),
    ...table(["Suite", "Measure", "Target", "Result"], 2, others),
    ...(verdicts.length > 0 ? [`Targets met: ${met} of ${verdicts.length}.`] : [])
  ]
  return { markdown: parts.join("\n\n"), verdicts }
}
