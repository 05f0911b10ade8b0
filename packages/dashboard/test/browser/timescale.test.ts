import { expect, test } from "vitest"
import { timescaleOf } from "../../web/src/model/Timescale.ts"

const hour = 3_600_000

test("long rests shrink alike, to three quarters of the width, and the axis still tells the time", () => {
  const scale = timescaleOf(0, 1000 + 3 * hour, [
    { start: 500, end: 500 + 2 * hour },
    { start: 500 + 2 * hour, end: 500 + 3 * hour }
  ])
  const times = [0, 500, 500 + 2 * hour, 500 + 3 * hour, 1000 + 3 * hour]
  expect(times.map((time) => Math.round(scale.shareOf(time) * 4000))).toEqual([0, 500, 2500, 3500, 4000])
  for (const time of times) expect(scale.elapsedAt(scale.shareOf(time))).toBeCloseTo(time, 1)
})

test("a short rest is drawn at its length", () => {
  const scale = timescaleOf(0, 1000, [{ start: 950, end: 1000 }])
  expect([scale.isSqueezed, scale.shareOf(950)]).toEqual([false, 0.95])
})
