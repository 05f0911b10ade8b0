// Effect's metrics in the text format 0.0.4 of Prometheus.
import type { MetricPair } from "effect/MetricPair"
import * as MetricState from "effect/MetricState"
import * as Option from "effect/Option"

type Label = readonly [name: string, value: string]

interface Sample {
  readonly suffix?: string
  readonly label?: Label
  readonly value: number | bigint
}

const nameOf = (text: string) => text.replace(/\W/g, "_").replace(/^(?=\d|$)/, "_")

const escaped = (text: string) => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")

const numberOf = (value: number | bigint) =>
  String(value)
    .replace(/^Infinity/, "+Inf")
    .replace(/inity$/, "")

const totals = ({ count, sum }: { readonly count: number; readonly sum: number }): Array<Sample> => [
  { suffix: "_sum", value: sum },
  { suffix: "_count", value: count }
]

const samplesOf = ({ metricKey, metricState: state }: MetricPair.Untyped): [type: string, ReadonlyArray<Sample>] => {
  if (MetricState.isGaugeState(state)) return ["gauge", [{ value: state.value }]]
  if (MetricState.isCounterState(state)) {
    // Prometheus takes a counter that falls for one that was reset.
    const onlyRises = "incremental" in metricKey.keyType && metricKey.keyType.incremental
    return [onlyRises ? "counter" : "gauge", [{ value: state.count }]]
  }
  if (MetricState.isHistogramState(state)) {
    const buckets = [...state.buckets.filter(([bound]) => bound < Infinity), [Infinity, state.count] as const]
    const counts = buckets.map(([bound, value]): Sample => ({
      suffix: "_bucket",
      label: ["le", numberOf(bound)],
      value
    }))
    return ["histogram", [...counts, ...totals(state)]]
  }
  if (MetricState.isSummaryState(state)) {
    const quantiles = state.quantiles.map(([quantile, value]): Sample => ({
      label: ["quantile", String(quantile)],
      value: Option.getOrElse(value, () => Number.NaN)
    }))
    return ["summary", [...quantiles, ...totals(state)]]
  }
  const occurrences = MetricState.isFrequencyState(state) ? [...state.occurrences] : []
  return ["counter", occurrences.map(([word, value]) => ({ label: ["value", word], value }))]
}

const lineOf = (name: string, tags: ReadonlyArray<Label>, { label, suffix = "", value }: Sample) => {
  const labels = new Map([...tags, ...(label ? [label] : [])].map(([key, text]) => [nameOf(key), text]))
  const pairs = Array.from(labels, ([key, text]) => `${key}="${escaped(text).replaceAll('"', '\\"')}"`)
  return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${numberOf(value)}\n`
}

/** The format wants all the series of a name together, under one heading. */
export const textOf = (snapshot: ReadonlyArray<MetricPair.Untyped>): string => {
  const families = new Map<string, Array<string>>()
  for (const pair of snapshot) {
    const name = nameOf(pair.metricKey.name)
    const [type, samples] = samplesOf(pair)
    const help = Option.map(pair.metricKey.description, (text) => `# HELP ${name} ${escaped(text)}\n`)
    const lines = families.get(name) ?? [...Option.toArray(help), `# TYPE ${name} ${type}\n`]
    const tags = pair.metricKey.tags.map(({ key, value }): Label => [key, value])
    for (const sample of samples) lines.push(lineOf(name, tags, sample))
    families.set(name, lines)
  }
  return [...families.values()].flat().join("")
}
