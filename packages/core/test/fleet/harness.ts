import { Runs } from "@effect-swarm/core"
import { Context, Effect, Layer, Scope, Stream } from "effect"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { bundle } from "../../../../test-support/bundle.ts"
import * as Backend from "../../../../chaos/Backend.ts"
import * as Child from "../../../../chaos/Child.ts"
import { only } from "../../../../chaos/Ledger.ts"
import { storeAt } from "../../../../chaos/stores.ts"
import { define, ledgerIn, timing } from "./desk.ts"

const make = Effect.fnUntraced(function* (store: Backend.Store) {
  const { address, folder, server } = yield* Backend.start(store)
  const desk = define(folder, "test")
  const services = yield* Layer.build(Layer.provide(Layer.merge(desk.layer, Runs.layer(timing)), storeAt(address)))
  const [swarm, runs] = [Context.get(services, desk), Context.get(services, Runs.Runs)]
  const ledger = ledgerIn(folder)
  const scope = yield* Effect.scope
  const start = (names: ReadonlyArray<string>) =>
    Effect.forEach(names, (name) =>
      Child.spawn(bundle(new URL("worker.ts", import.meta.url)), [address, folder, name], [])
    ).pipe(
      Effect.tap((children) => Effect.all(children.map(({ ready }) => ready))),
      Scope.extend(scope)
    )
  const keyOf = (runId: string) => ({ scope: "fleet", runId })

  return {
    server: server?.current,
    /** Has no bindings, so it never runs a task. */
    runs,
    start,
    /** The live workers. Each drives two runs at most. */
    workers: yield* start(["a", "b"]),
    enqueue: (runId: string, tasks, options = {}) =>
      Effect.as(swarm.enqueue({ ...keyOf(runId), tasks, ...options }), keyOf(runId)),
    result: (key) => Effect.flatMap(runs.attach(key), (handle) => handle.result),
    journal: (key) => Effect.map(Stream.runCollect(runs.events(key, { follow: false })), (events) => [...events]),
    openGate: ({ runId }) => writeFileSync(join(folder, runId), ""),
    /** The worker behind each time that this was noted for the run. */
    noted: ({ runId }, what: string) =>
      only(ledger.read(), "effect")
        .filter((entry) => entry.runId === runId && entry.action.endsWith(` ${what}`))
        .map(({ action }) => action.split(" ")[0])
  }
})

export const Fleet = Context.GenericTag<Effect.Effect.Success<ReturnType<typeof make>>>("Fleet")

/** Two worker processes on a throwaway store. */
export const fleetOn = (store: Backend.Store) => Layer.scoped(Fleet, make(store))
