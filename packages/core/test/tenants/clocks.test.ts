import { MemoryStore, Swarm, SwarmStore, Worker } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Layer, Record } from "effect"
import { ask, call, key, one } from "./support.ts"

const live = Clock.make()

const definition = Swarm.define({
  name: "test",
  pollInterval: 20,
  reducers: {
    r: { execute: () => Date.now() },
    nap: { execute: (_, { sleep }) => Effect.map(sleep("nap", 300), () => Date.now()) }
  },
  agents: { a: { tools: { pay: { description: "", needsApproval: true, approvalTimeout: 200, execute: () => 1 } } } }
})

/** A process whose clock is off, on a store that keeps the true time. */
const processOf = Effect.fnUntraced(function* (skew, layer = definition.layer) {
  const millis = () => Date.now() + skew
  const clock = Object.assign(Object.create(live), {
    unsafeCurrentTimeMillis: millis,
    currentTimeMillis: Effect.sync(millis)
  })
  const onTrueTime = (member) =>
    Effect.isEffect(member) ? Effect.withClock(member, live) : (...args) => Effect.withClock(member(...args), live)
  const store = yield* SwarmStore.SwarmStore
  const { joinTransaction } = store
  const given = Layer.merge(
    Layer.succeed(SwarmStore.SwarmStore, { ...Record.map(store, onTrueTime), joinTransaction }),
    ScriptedModel.layer([call("pay"), "Done."])
  )
  const built = yield* Effect.withClock(Layer.build(Layer.provide(layer, given)), clock)
  return { clock, swarm: Context.getOrElse(built, definition, () => undefined) }
})

const hour = 3_600_000

const test = (name, cases, body) =>
  it.scopedLive.each(cases)(name, (each) =>
    Effect.provide(
      Effect.gen(() => body(each)),
      MemoryStore.layer
    )
  )

test("a run that is enqueued on a clock %i ms off is due at once", [hour, -hour], function* (skew) {
  const { clock, swarm } = yield* processOf(skew)
  const run = yield* Effect.withClock(swarm.enqueue({ ...key, tasks: one }), clock)
  yield* processOf(0, Worker.layer(definition))
  expect(Math.abs((yield* run.result).run.createdAt - Date.now())).toBeLessThan(30_000)
})

test("a worker whose clock is %i ms off fires each timer once, and none early", [hour, -30_000], function* (skew) {
  const { swarm } = yield* processOf(0)
  const began = Date.now()
  const tasks = [{ id: "n", reducer: "nap" }, { ...one[0], id: "d", delay: 300 }, ...ask]
  const run = yield* swarm.enqueue({ ...key, tasks, at: began + 100 })
  yield* processOf(skew, Worker.layer(definition))
  const { run: info, tasks: ended } = yield* run.finished
  expect(info.status).toBe("completed")
  for (const { result } of ended.slice(0, 2)) expect(result.output).toBeGreaterThanOrEqual(began + 395)
  expect(info.sequence).toBeLessThan(40)
})
