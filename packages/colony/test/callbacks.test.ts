import { Colony } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Model } from "@effect-swarm/core"
import { Context, Effect, Exit, Layer, Logger, Scope } from "effect"
import { describe, expect, onTestFinished, test } from "vitest"
import { cast, gate, key } from "./support.ts"

const Sink = Context.GenericTag("Sink")

const model = () => Model.layer(cast({}))

const withPromises = async (store, options = {}) => {
  const colony = createColony({ name: "c", ...options, store, model: model() })
  return { start: (how, callbacks) => colony[how]("Map.", { ...key, ...callbacks }), close: colony.close }
}

/** The caller has only the colony's service, and nothing that its layer was given. */
const withEffects = async (store, options = {}) => {
  const [Survey, scope] = [Colony.define({ name: "c", ...options }), Effect.runSync(Scope.make())]
  const layer = Layer.provide(Survey.layer, Layer.merge(store, model()))
  const colony = Context.get(await Effect.runPromise(Layer.buildWithScope(layer, scope)), Survey)
  const start = async (how, callbacks) => {
    const handle = await Effect.runPromise(colony[how]("Map.", { ...key, ...callbacks }))
    return {
      get result() {
        return Effect.runPromise(handle.result)
      }
    }
  }
  return { start, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) }
}

describe.each([
  ["createColony", withPromises],
  ["the Effect API", withEffects]
])("in %s", (_, make) => {
  const open = async (services, options?) => {
    const colony = await make(Layer.merge(MemoryStore.layer, services), options)
    onTestFinished(colony.close)
    return colony
  }

  test.each(["onEvent", "onTurn"])("the Effect of %s has the layer's services and logger", async (name) => {
    const logged = []
    const logger = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => logged.push(...message))
    )
    const colony = await open(Layer.merge(Layer.succeed(Sink, "heard"), logger))
    await (
      await colony.start("run", { [name]: () => Effect.flatMap(Sink, Effect.log) })
    ).result
    expect(new Set(logged)).toEqual(new Set(["heard"]))
  })

  test.each(["onEvent", "onTurn"])("the Effect of %s ends before the layer's services do", async (name) => {
    const [ended, inside] = [[], gate()]
    const end = (what) => () => Effect.sync(() => ended.push(what))
    const colony = await open(Layer.scopedDiscard(Effect.addFinalizer(end("service"))))
    const stuck = Effect.onInterrupt(Effect.zipRight(Effect.sync(inside.open), Effect.never), end("callback"))
    await colony.start("run", { [name]: () => stuck })
    await inside
    await colony.close()
    expect(ended).toEqual(["callback", "service"])
  })

  test("the definition's onEvent gets every run's events in order, and neither holds up nor fails a run", async () => {
    const [heard, held] = [{ r: [], other: [] }, gate()]
    const onEvent = async (event, { runId }) => {
      await held
      heard[runId].push(event)
      if (event.sequence === 1) throw new Error("Deaf.")
    }
    const colony = await open(Logger.remove(Logger.defaultLogger), { onEvent })
    const own = []
    const first = await (await colony.start("run", { onEvent: (event) => own.push(event) })).result
    const second = await (await colony.start("run", { runId: "other" })).result
    expect([first.status, second.status, heard.r]).toEqual(["completed", "completed", []])
    held.open()
    await colony.close()
    expect(heard.r).toEqual(own)
    expect(heard.other).toHaveLength(second.counts.events)
    expect(heard.other).toContainEqual(expect.objectContaining({ type: "colony:run.founded", body: "Map." }))
  })

  test("closing does not wait for the events of a colony that nobody drives", async () => {
    const [colony, heard] = [await open(Layer.empty), gate()]
    await colony.start("enqueue", { onEvent: ({ type }) => type === "task.created" && heard.open() })
    await heard
    await expect(colony.close()).resolves.toBeUndefined()
  })
})
