import assert from "node:assert/strict"
import * as Effect from "effect/Effect"
import * as Rig from "../cluster/rig.ts"
import { times } from "../harness.ts"

const capacity = 4

const waits = (count: number) => times(count, (index): Rig.Task => ({ id: `${index}`, reducer: "wait" }))

const speedup = Effect.gen(function* () {
  const url = yield* Rig.postgres
  const { finish } = yield* Rig.driver(url, "remote")

  const timeOn = Effect.fnUntraced(function* (runners: number) {
    yield* Effect.repeat(finish(waits(2 * capacity * runners)), {
      until: ({ outputs }) => new Set(outputs).size === runners
    })
    const { millis, outputs } = yield* finish(waits(32 * capacity))
    assert.equal(new Set(outputs).size, runners)
    return millis
  })

  yield* Rig.runner(url, capacity)
  const one = yield* timeOn(1)
  yield* Effect.replicateEffect(Rig.runner(url, capacity), 3, { concurrency: "unbounded" })
  return { speedup: one / (yield* timeOn(4)) }
})

export default () => Effect.runPromise(Effect.scoped(speedup))
