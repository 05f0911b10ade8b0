import assert from "node:assert/strict"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { heap, steps } from "../cluster/definition.ts"
import * as Rig from "../cluster/rig.ts"
import { times } from "../harness.ts"

const [links, attempts, agents, sleepers] = [1000, 20_000, 500, 5000]

const fan = (count: number) => times(count, (index): Rig.Task => ({ id: `${index}`, reducer: "nothing" }))

const chain = fan(links).map((task, index) => ({ ...task, dependsOn: index === 0 ? [] : [`${index - 1}`] }))

const crowd = (agent: "stepper" | "sleeper", count: number) =>
  times(count, (index): Rig.Task => ({ id: `${index}`, agent, prompt: "Go." }))

const figures = Effect.gen(function* () {
  const url = yield* Rig.postgres
  yield* Rig.runner(url, 10_000)
  const [local, { finish, swarm }] = [yield* Rig.driver(url, "local"), yield* Rig.driver(url, "remote")]
  const runnerHeap = Effect.map(finish([{ id: "heap", reducer: "heap" }]), ({ outputs }) => Number(outputs[0]))

  const twice = <A, E>(effect: Effect.Effect<A, E>) => Effect.zipRight(effect, effect)
  const [near, far] = [yield* twice(local.finish(chain)), yield* twice(finish(chain))]

  const before = yield* runnerHeap
  const wide = yield* finish(fan(attempts), 256)
  const after = yield* runnerHeap
  assert.ok(after - before < 200 * attempts, `The runner kept ${after - before} bytes.`)
  const stepping = yield* twice(finish(crowd("stepper", agents), 256))

  const idle = { driver: heap(), runner: yield* runnerHeap }
  const asleep = yield* swarm.run({ scope: "bench", tasks: crowd("sleeper", sleepers) })
  yield* asleep.events().pipe(
    Stream.filter(({ type }) => type === "model.called"),
    Stream.take(sleepers),
    Stream.runDrain
  )
  const live = { runner: yield* runnerHeap, driver: heap() }
  yield* asleep.cancel()

  return {
    localAttemptMillis: near.millis / links,
    remoteAttemptMillis: far.millis / links,
    attemptsPerSecond: (1000 * attempts) / wide.millis,
    attemptsPerDriverCpuSecond: (1000 * attempts) / wide.cpuMillis,
    stepsPerSecond: (1000 * agents * steps) / stepping.millis,
    stepsPerDriverCpuSecond: (1000 * agents * steps) / stepping.cpuMillis,
    runnerMegabytesBefore: before / 1e6,
    runnerMegabytesAfter: after / 1e6,
    driverKilobytesPerLiveAgent: (live.driver - idle.driver) / sleepers / 1000,
    runnerKilobytesPerLiveAgent: (live.runner - idle.runner) / sleepers / 1000
  }
})

export default () => Effect.runPromise(Effect.scoped(figures))
