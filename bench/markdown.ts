import type { Spread } from "./spread.ts"

export const show = (value: number): string =>
  value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 })

/** The median, and in brackets the lowest and the highest sample if they differ. */
export const showSpread = (spread: Spread | undefined): string => {
  if (!spread) return ""
  const [lowest, highest] = [show(spread.lowest), show(spread.highest)]
  return lowest === highest ? show(spread.median) : `${show(spread.median)} (${lowest}–${highest})`
}

export type Row = ReadonlyArray<string>

/** A table whose first `labels` columns are text, or nothing if it has no rows. */
export const table = (head: Row, labels: number, rows: ReadonlyArray<Row>): Array<string> => {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...rows].map((row) => row[column]?.length ?? 0)))
  const line = (row: Row) =>
    `| ${widths.map((width, n) => (n < labels ? row[n]?.padEnd(width) : row[n]?.padStart(width))).join(" | ")} |`
  const rule = widths.map((width, n) => (n < labels ? "-" : ":").padStart(width, "-"))
  return rows.length > 0 ? [[head, rule, ...rows].map(line).join("\n")] : []
}
