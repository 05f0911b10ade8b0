import { InvalidInput, Swarm, SwarmStore } from "@effect-swarm/core"
import { hold, holdOn, type OpenInstance } from "@effect-swarm/core/internal"
import type { SwarmOrColony } from "@effect-swarm/core/promise"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { Definition, Requirements } from "./Options.ts"

/** Swarms and colonies of the Promise API that have one store, or a store alone, such as `PgStore.layer({ url })`. */
export type Watched = SwarmOrColony | ReadonlyArray<SwarmOrColony> | Layer.Layer<SwarmStore.SwarmStore, unknown>

const storeOf = ({ stores }: OpenInstance) => Context.get(stores, SwarmStore.SwarmStore)

const newestIn = (opened: OpenInstance) => Effect.map(storeOf(opened).list({ limit: 1 }), ([head]) => head)

/** A run with no tasks, which is there until the scope closes. */
const markIn = Effect.fnUntraced(function* (opened: OpenInstance) {
  const Mark = Swarm.define({ name: "dashboard-check" })
  const finished = Effect.flatMap(Mark, (swarm) =>
    Effect.tap(swarm.run({ scope: crypto.randomUUID(), tasks: [] }), ({ result }) => result)
  )
  return yield* Effect.acquireRelease(finished.pipe(Effect.provide(Mark.layer), Effect.provide(opened.stores)), (run) =>
    Effect.ignore(storeOf(opened).delete(run))
  )
})

/** Each swarm opens its own connection, so only a run that both can see shows that two have the same store. */
const requireOneStore = Effect.fnUntraced(function* (first: OpenInstance, other: OpenInstance) {
  if (storeOf(first) === storeOf(other)) return
  const run = (yield* newestIn(first)) ?? (yield* markIn(first))
  const seen = yield* Effect.catchTag(storeOf(other).head(run), "RunNotFound", () => Effect.succeed(undefined))
  if (seen?.uid === run.uid) return
  const names = [first, other].map(({ options }) => JSON.stringify(options.name)).join(" and ")
  return yield* new InvalidInput({
    message: `A dashboard shows one store, and ${names} have different ones. Each use of MemoryStore.layer is a store of its own. Give them one database, or a dashboard each.`
  })
}, Effect.scoped)

const isStore = (watched: Watched): watched is Layer.Layer<SwarmStore.SwarmStore, unknown> => Layer.isLayer(watched)

/** Holds a dashboard that `start` makes of what is watched, with the services that it requires. */
export const holdDashboard = <A extends object>(
  watched: Watched,
  names: Parameters<typeof holdOn>[1],
  start: (definitions: ReadonlyArray<Definition>) => Effect.Effect<A, InvalidInput, Requirements<Definition> | Scope>
): Promise<A & { readonly close: () => Promise<void> }> => {
  if (isStore(watched))
    return hold(Effect.flatMap(Layer.build(watched), (store: Context.Context<any>) => Effect.provide(start([]), store)))
  return holdOn(
    watched,
    names,
    Effect.fnUntraced(function* ([first, ...others]) {
      for (const other of others) yield* requireOneStore(first, other)
      const definitions: Array<Definition> = []
      let services: Context.Context<any> = first.stores
      for (const { options, pattern, swarm } of [first, ...others]) {
        const [definition, service] = pattern ? yield* pattern(swarm) : [Swarm.define(options), swarm]
        definitions.push(definition as Definition)
        services = Context.add(services, definition, service)
      }
      return yield* Effect.provide(start(definitions), services)
    })
  )
}
