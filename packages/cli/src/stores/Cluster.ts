import { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Settings } from "../flags/Flags.ts"
import { CommandError } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"
import * as Stores from "./Stores.ts"

/** The cluster's package, and the database that holds its state. `subject` is the flag or command that needs them. */
export const load = (subject: string, flag: string | undefined) =>
  Effect.gen(function* () {
    const store = yield* Stores.parse(flag)
    if (store.kind !== "postgres") {
      const message = `${subject} needs --store postgres://…, because drivers and runners find each other there.`
      return yield* new CommandError({ message })
    }
    const { Cluster } = yield* Effect.promise(() => import("@effect-swarm/cluster"))
    return { library: Cluster, database: { url: store.url, schema: store.schema } }
  })

const placement = (settings: Settings) =>
  Effect.gen(function* () {
    const { database, library } = yield* load("--cluster", settings.store)
    if (settings.model !== undefined) yield* Screen.note("With --cluster, each runner's --model is used, not this one.")
    return library.layer(database)
  })

/** What stands under a command that drives runs: the store, and with `--cluster` the way to the runners. */
export const withStore = (settings: Settings, open: Stores.Open): Layer.Layer<SwarmStore.SwarmStore, Error> => {
  const store = open(settings.store)
  if (!settings.cluster) return store
  // The cluster creates its tables, so it must not come before a store that refuses to be created.
  const runners = Effect.tap(placement(settings), () => Effect.provide(Effect.void, store))
  return Layer.provideMerge(store, Layer.unwrapEffect(runners))
}
