import { type Figures, median } from "./harness.ts"

/** A figure over its samples. */
export interface Spread {
  readonly median: number
  readonly lowest: number
  readonly highest: number
}

export type Spreads = Record<string, Spread>

/** Each figure, over the samples that have it. */
export const spreadsOf = (samples: ReadonlyArray<Figures>): Spreads =>
  Object.fromEntries(
    [...new Set(samples.flatMap(Object.keys))].map((name) => {
      const values = samples.flatMap((each) => each[name] ?? [])
      return [name, { median: median(values), lowest: Math.min(...values), highest: Math.max(...values) }]
    })
  )

/** The ratio of the medians, and the furthest that two samples are apart either way. */
export const ratioOf = (top: Spread, bottom: Spread): Spread => ({
  median: top.median / bottom.median,
  lowest: top.lowest / bottom.highest,
  highest: top.highest / bottom.lowest
})
