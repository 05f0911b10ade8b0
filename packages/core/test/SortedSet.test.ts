import { expect, it } from "@effect/vitest"
import * as SortedSet from "../src/ports/SortedSet.ts"

it("a sorted set keeps its order as it grows past a chunk, empties and grows again", () => {
  const set = SortedSet.make((a, b) => a.n - b.n)
  const items = Array.from({ length: 3001 }, (_, index) => ({ n: (index * 1777) % 3001 }))
  const holds = (expected) => {
    const sorted = expected.toSorted((a, b) => a.n - b.n)
    expect([set.size(), [...set.ascending()]]).toEqual([sorted.length, sorted])
    for (const end of [0, 256, 1500, 3001])
      expect([...set.descending(({ n }) => n >= end)]).toEqual(sorted.filter(({ n }) => n < end).toReversed())
  }
  const isKept = ({ n }) => n % 3 === 0 && (n < 500 || n > 2000)
  for (let round = 0; round < 2; round++) {
    items.forEach(set.add)
    holds(items)
    items.filter((item) => !isKept(item)).forEach(set.remove)
    holds(items.filter(isKept))
    items.filter(isKept).forEach(set.remove)
    holds([])
  }
})
