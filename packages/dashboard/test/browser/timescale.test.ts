import { expect, test } from "vitest"
import { timescaleOf } from "../../web/src/model/Timescale.ts"

const hour = 3_600_000

test("an hour's rest takes a tenth of the room of the work, and the axis still tells the time", () => {
  const scale = timescaleOf(1000, 2000 + hour, [{ start: 1500, end: 1500 + hour }])
  const times = [1000, 1500, 1500 + hour / 2, 1500 + hour, 2000 + hour]
  expect(times.map((time) => Math.round(scale.shareOf(time) * 1100))).toEqual([0, 500, 550, 600, 1100])
  for (const time of times) expect(scale.elapsedAt(scale.shareOf(time))).toBeCloseTo(time - 1000, 1)
})

test("a short rest is drawn at its length", () => {
  const scale = timescaleOf(0, 1000, [{ start: 950, end: 1000 }])
  expect([scale.isSqueezed, scale.shareOf(950)]).toEqual([false, 0.95])
})
