import { MemoryStore, Swarm, SwarmStore, Worker } from "@effect-swarm/core"
import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Layer, Scope, TestClock } from "effect"

const key = { scope: "fleet", runId: "one" }

it.scoped("a worker that is closing drains its runs at once, even while the store sits on a claim", () =>
  Effect.gen(function* () {
    const [stepEnds, claimAnswers] = [yield* Effect.makeLatch(), yield* Effect.makeLatch(true)]
    const real = yield* SwarmStore.SwarmStore
    const slow = { ...real, claim: (...args) => claimAnswers.whenOpen(real.claim(...args)) }
    const Steps = Swarm.define({ name: "steps", reducers: { step: { execute: () => stepEnds.await } } })
    const tasks = [
      { id: "first", reducer: "step" },
      { id: "second", reducer: "step", dependsOn: ["first"] }
    ]
    yield* Effect.gen(function* () {
      const swarm = yield* Steps
      yield* swarm.enqueue({ ...key, tasks })
      const scope = yield* Scope.make()
      const worker = Layer.provide(Layer.fresh(Worker.layer(Steps)), Layer.succeed(SwarmStore.SwarmStore, slow))
      yield* Layer.buildWithScope(worker, scope)
      yield* TestClock.adjust(10)
      yield* claimAnswers.close
      yield* TestClock.adjust(1000)

      const closing = yield* Effect.fork(Scope.close(scope, Exit.void))
      yield* TestClock.adjust(10)
      yield* stepEnds.open
      yield* TestClock.adjust(10)
      const statuses = (yield* swarm.get(key)).tasks.map(({ status }) => status)
      yield* claimAnswers.open
      yield* TestClock.adjust(1000)
      yield* Fiber.join(closing)
      expect(statuses).toEqual(["completed", "pending"])
    }).pipe(Effect.provide(Steps.layer))
  }).pipe(Effect.provide(MemoryStore.layer))
)

it.scopedLive("workers of two versions share a store, and each claims only its own version's runs", () =>
  Effect.gen(function* () {
    const [Old, New] = ["1", "2"].map((version) =>
      Swarm.define({ name: "ping", version, pollInterval: 10, reducers: { ping: { execute: () => version } } })
    )
    const enqueue = (definition) =>
      Effect.flatMap(definition, (swarm) => swarm.enqueue({ scope: "fleet", tasks: [{ id: "ping", reducer: "ping" }] }))
    yield* Effect.gen(function* () {
      const [older, newer] = [yield* enqueue(Old), yield* enqueue(New)]
      yield* Layer.build(Worker.layer(New))
      expect((yield* newer.result).tasks[0].result.output).toBe("2")
      expect((yield* (yield* Old).get({ scope: "fleet", runId: older.runId })).tasks[0].attempt).toBe(0)
      yield* Layer.build(Worker.layer(Old))
      expect((yield* older.result).tasks[0].result.output).toBe("1")
    }).pipe(Effect.provide([Old.layer, New.layer]))
  }).pipe(Effect.provide(MemoryStore.layer))
)
