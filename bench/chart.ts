import { us } from "./engines.ts"
import type { Results } from "./measure.ts"
import { show, storesIn } from "./report.ts"

const panels = [
  ["fan", "Fan: one task, many, a join"],
  ["chain", "Chain: 1,000 in sequence"],
  ["many", "Many: 200 small runs"]
] as const

const [left, top, panelWidth, longestBar, rowHeight, storeGap] = [196, 76, 230, 165, 22, 14]

const style = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .bold { font-weight: 600 } .faint { fill: #59636e }
.page { fill: #fff } .us { fill: #0969da } .peer { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .faint { fill: #9198a1 } .page { fill: #0d1117 } .us { fill: #4493f8 } .peer { fill: #59636e }
}`

const text = (x: number, y: number, content: string, kind = "") =>
  `<text x="${x}" y="${y}" class="${kind}">${content.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</text>`

/** An SVG with a bar for each engine, store and workload. The bars of a workload share a scale that starts at zero. */
export const chart = (results: Results): string => {
  const rows = storesIn(results)
    .flatMap(({ engines, title }, group) =>
      Object.entries(engines).map(([engine, figures]) => ({ engine, figures, group, title }))
    )
    .map((row, index) => ({ ...row, y: top + index * rowHeight + row.group * storeGap }))
  const [width, height] = [left + panels.length * panelWidth, (rows.at(-1)?.y ?? top) + 48]

  const labels = rows.flatMap(({ engine, title, y }) =>
    engine === us ? [text(16, y, title, "bold"), text(94, y, engine)] : [text(94, y, engine, "faint")]
  )
  const bars = panels.flatMap(([shape, heading], panel) => {
    const x = left + panel * panelWidth
    const most = Math.max(...rows.map(({ figures }) => figures[shape] ?? 0))
    const drawn = rows.flatMap(({ engine, figures, y }) => {
      const rate = figures[shape] ?? 0
      const length = Math.ceil((rate / most) * longestBar)
      return [
        `<rect x="${x}" y="${y - 12}" width="${length}" height="15" class="${engine === us ? "us" : "peer"}"/>`,
        text(x + length + 6, y, show(Math.round(rate)), engine === us ? "" : "faint")
      ]
    })
    return [text(x, top - 24, heading, "bold"), ...drawn]
  })

  const title = "Tasks a second, with full durability. Longer is better."
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">`,
    `<title>${title}</title>`,
    `<style>${style}\n</style>`,
    `<rect width="${width}" height="${height}" rx="6" class="page"/>`,
    text(16, 26, title),
    ...labels,
    ...bars,
    text(16, height - 16, results.machine, "faint"),
    "</svg>\n"
  ].join("\n")
}
