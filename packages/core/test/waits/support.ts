import { MemoryStore, Swarm, SwarmStore } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { it } from "@effect/vitest"
import { Context, Effect, Exit, Layer, Scope, Stream, TestClock } from "effect"
import { key, one } from "../support.ts"

export { ask, call, entry, gate, key, never, one, outputOf, resultsIn, statuses } from "../support.ts"

/** On the test clock, with one store in memory. */
export const test = (name, body) =>
  it.effect(name, () => Effect.gen(body).pipe(Effect.scoped, Effect.provide(MemoryStore.layer)))

/** Lets promises and fibers come to rest, and then time go by, and then the same again. */
export const pass = (time = 0) => {
  const rest = Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 5)))
  return Effect.all([rest, TestClock.adjust(time), rest], { discard: true })
}

/** A definition's service, which stands for a process. With no grace, `crash` leaves its runs as a kill would. */
export const processOf = Effect.fnUntraced(function* ({ script = [], model, ...options }, wrap = () => ({})) {
  const definition = Swarm.define({
    name: "test",
    drainGrace: 0,
    abortGrace: 0,
    leaseTtl: "1 hour",
    pollInterval: "1 hour",
    ...options
  })
  const [scope, store] = [yield* Scope.fork(yield* Effect.scope, { _tag: "Sequential" }), yield* SwarmStore.SwarmStore]
  const given = Layer.merge(
    ScriptedModel.layer(script, model),
    Layer.succeed(SwarmStore.SwarmStore, { ...store, ...wrap(store) })
  )
  const swarm = Context.get(yield* Layer.buildWithScope(Layer.provide(definition.layer, given), scope), definition)
  const task = (run = key, taskId = "t") => swarm.getTask(run, taskId)
  return {
    ...swarm,
    definition,
    scope,
    task,
    crash: Effect.all([Scope.close(scope, Exit.void), pass(1)], { concurrency: 2 }),
    start: (tasks = one, more = {}) => Effect.zipLeft(swarm.run({ ...key, tasks, ...more }), pass()),
    /** Gives the task `t` once things have come to rest. */
    after: (effect) => Effect.zipRight(Effect.zipRight(effect, pass()), task()),
    journal: (type, run = key) =>
      Effect.map(Stream.runCollect(swarm.events(run, { follow: false })), (events) =>
        [...events].filter((event) => event.type.startsWith(type))
      )
  }
})

export const reducing = (execute, options = {}, more = {}) =>
  processOf({ reducers: { r: { execute, ...options } }, ...more })
