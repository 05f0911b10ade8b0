import { StoreError, SwarmStore } from "@effect-swarm/core"
import { expect } from "@effect/vitest"
import { Clock, Effect, Logger, LogLevel } from "effect"
import { key, many, one, pass, processOf, test, workerOf } from "./support.ts"

const dead = new StoreError({ message: "The process is dead.", transient: false })

/** Starts a process whenever the last has been killed by a task of `poison`, until `time` has passed. */
const supervise = Effect.fnUntraced(function* (reducers, time, start) {
  const kills = []
  let [process, isDead] = [undefined, () => true]
  while ((yield* Clock.currentTimeMillis) < time) {
    if (isDead()) {
      yield* process?.crash ?? Effect.void
      let killed = false
      isDead = () => killed
      const kill = Effect.map(Clock.currentTimeMillis, (now) => (killed ||= kills.push(now) > 0))
      const cut = (store) =>
        Object.fromEntries(
          ["commit", "renew", "release", "claim"].map((name) => [
            name,
            (...args) => (killed ? dead : store[name](...args))
          ])
        )
      const poison = { ...reducers.poison, execute: () => Effect.zipRight(Effect.delay(kill, 50), Effect.never) }
      const options = { reducers: { ...reducers, poison }, leaseTtl: 1000, pollInterval: 250 }
      process = yield* start(options, cut)
    }
    yield* pass(250)
  }
  return kills
}, Logger.withMinimumLogLevel(LogLevel.None))

const asWorker = (options, cut) => workerOf(options, {}, cut)

const recovering = (options, cut) =>
  Effect.tap(processOf(options, cut), (swarm) =>
    Effect.forkIn(Effect.forever(Effect.delay(Effect.ignore(swarm.recover()), 250)), swarm.scope)
  )

const healthy = { replay: "safe", execute: () => Effect.as(Effect.sleep(200), 1) }

for (const [name, start, time] of [
  ["a worker", asWorker, 7000],
  ["recover", recovering, 35_000]
]) {
  test(`under ${name}, healthy runs finish beside one that kills its process`, function* () {
    const reducers = { r: healthy, poison: { replay: "safe", execute: () => 1 } }
    const client = yield* processOf({ reducers })
    yield* client.enqueue({ ...key, tasks: [{ id: "t", reducer: "poison" }] })
    const runs = yield* Effect.replicateEffect(client.enqueue({ scope: "acme", tasks: one }), 5)
    yield* supervise(reducers, time, start)
    for (const run of runs) expect((yield* client.task(run)).status).toBe("completed")
  })
}

test("a suspect waits until the worker's other work has reached the end of a step", function* () {
  const store = yield* SwarmStore.SwarmStore
  const reducers = { r: { execute: () => Effect.as(Effect.sleep(2000), 1) }, poison: { execute: () => 1 } }
  const client = yield* processOf({ reducers })
  yield* client.enqueue({ ...key, tasks: [{ id: "t", reducer: "poison" }] })
  for (const wait of [500, 0])
    yield* Effect.zipRight(
      store.claim(yield* store.signatures, { token: crypto.randomUUID(), ttl: 500 }, 1),
      pass(wait)
    )
  const unsafe = yield* client.enqueue({ scope: "s", tasks: one })
  expect(yield* supervise(reducers, 3000, asWorker)).toEqual([2550])
  expect((yield* client.task(unsafe)).status).toBe("completed")
})

for (const [name, tasks] of [
  ["kill", many(20, { reducer: "poison" })],
  [
    "first get somewhere",
    many(20, { reducer: "poison" }).flatMap((task) => [{ id: `r${task.id}`, reducer: "r" }, task])
  ]
]) {
  test(`the wait doubles for a run of unsafe tasks that ${name}`, function* () {
    const reducers = { r: { execute: () => 1 }, poison: { execute: () => 1 } }
    yield* (yield* processOf({ reducers })).enqueue({ ...key, tasks, concurrency: 1 })
    const kills = yield* supervise(reducers, 10_000, asWorker)
    const waits = kills.slice(1).map((time, index) => Math.floor((time - kills[index]) / 1000))
    expect(waits.slice(-3)).toEqual([1, 2, 4])
  })
}
