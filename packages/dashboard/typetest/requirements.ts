import { Colony } from "@effect-swarm/colony"
import { MemoryStore, type Model, Swarm } from "@effect-swarm/core"
import { Dashboard } from "@effect-swarm/dashboard"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const Graph = Swarm.define({ name: "graph", reducers: { one: { execute: () => 1 } } })
const Hive = Colony.define({ name: "hive" })
const options = { token: "token", definitions: [Graph, Hive] }

declare const model: Layer.Layer<Model.Model>
const services = Layer.provideMerge(Layer.merge(Graph.layer, Hive.layer), Layer.merge(MemoryStore.layer, model))

Effect.runFork(Dashboard.serve().pipe(Effect.scoped, Effect.provide(MemoryStore.layer)))
Effect.runFork(Dashboard.serve(options).pipe(Effect.scoped, Effect.provide(services)))
Dashboard.toWebHandler(options, services)

// @ts-expect-error Each definition needs its layer.
Effect.runFork(Dashboard.serve(options).pipe(Effect.scoped, Effect.provide(MemoryStore.layer)))
// @ts-expect-error Each definition needs its layer.
Dashboard.toWebHandler(options, MemoryStore.layer)
