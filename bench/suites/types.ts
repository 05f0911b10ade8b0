import assert from "node:assert/strict"
import { check, definitionOf, oldestTypeScript } from "../../test-support/typescript.ts"
import { median } from "../harness.ts"

const secondsFor = async (bindings: number, version?: string) => {
  const { errors, seconds } = await check({ "big.ts": definitionOf(bindings) }, version)
  assert.deepEqual(errors, [])
  return seconds
}

const measure = async (version?: string) => {
  const samples: Array<readonly [number, number]> = []
  while (samples.length < 5) samples.push([await secondsFor(25, version), await secondsFor(50, version)])
  const seconds = median(samples.map(([, whole]) => whole))
  return { seconds, ratio: seconds / median(samples.map(([half]) => half)) }
}

export default async () => {
  const [oldest, own] = [await measure(oldestTypeScript), await measure()]
  return { oldestSeconds: oldest.seconds, oldestRatio: oldest.ratio, seconds: own.seconds, ratio: own.ratio }
}
