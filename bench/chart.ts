import { noStore, us } from "./engines.ts"
import { show } from "./markdown.ts"
import { type Results, storesIn } from "./results.ts"

const panels = [
  ["agents", "200 runs of 10 steps"],
  ["long", "One run of 200 steps"],
  ["streams", "200 runs, streamed"]
] as const

const [left, top, panelWidth, longestBar, rowHeight, storeGap] = [196, 76, 230, 165, 22, 14]

const style = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .bold { font-weight: 600 } .faint { fill: #59636e }
.page { fill: #fff } .us { fill: #0969da } .peer { fill: #afb8c1 }
.plain { fill: none; stroke: #818b98 } .spread { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .faint { fill: #9198a1 } .page { fill: #0d1117 } .us { fill: #4493f8 } .peer { fill: #59636e }
  .spread { stroke: #f0f6fc }
}`

const text = (x: number, y: number, content: string, kind = "") =>
  `<text x="${x}" y="${y}" class="${kind}">${content.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</text>`

const kindOf = (engine: string) => (engine === us ? "us" : engine === noStore ? "plain" : "peer")

/** An SVG with a bar for each engine, store and agent workload. The bars of a workload share a scale that starts at zero. */
export const chart = (results: Results): string => {
  const rows = storesIn(results)
    .flatMap(({ engines, title }, group) =>
      Object.entries(engines).map(([engine, figures]) => ({ engine, figures, group, title }))
    )
    .filter(({ figures }) => panels.some(([workload]) => figures[workload]))
    .map((row, index) => ({ ...row, y: top + index * rowHeight + row.group * storeGap }))
  const [width, height] = [left + panels.length * panelWidth, (rows.at(-1)?.y ?? top) + 48]

  const labels = rows.flatMap(({ engine, title, y }) =>
    engine === us ? [text(16, y, title, "bold"), text(94, y, engine)] : [text(94, y, engine, "faint")]
  )
  const bars = panels.flatMap(([workload, heading], panel) => {
    const x = left + panel * panelWidth
    const most = Math.max(...rows.map(({ figures }) => figures[workload]?.highest ?? 0))
    const lengthOf = (rate: number) => Math.ceil((rate / most) * longestBar)
    const drawn = rows.flatMap(({ engine, figures: { [workload]: rate }, y }) => {
      if (!rate) return []
      const [from, to] = [x + lengthOf(rate.lowest), x + lengthOf(rate.highest)]
      return [
        `<rect x="${x}" y="${y - 12}" width="${lengthOf(rate.median)}" height="15" class="${kindOf(engine)}"/>`,
        `<path d="M${from} ${y - 4.5}H${to}" class="spread"/>`,
        text(to + 6, y, show(Math.round(rate.median)), engine === us ? "" : "faint")
      ]
    })
    return [text(x, top - 24, heading, "bold"), ...drawn]
  })

  const title = "Agent steps a second: a model call over HTTP and its tool call. Longer is better."
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">`,
    `<title>${title}</title>`,
    `<style>${style}\n</style>`,
    `<rect width="${width}" height="${height}" rx="6" class="page"/>`,
    text(16, 26, title),
    ...labels,
    ...bars,
    text(16, height - 16, `Medians, with a line from the lowest sample to the highest. ${results.machine}`, "faint"),
    "</svg>\n"
  ].join("\n")
}
