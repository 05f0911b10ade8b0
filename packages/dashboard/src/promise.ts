import { InvalidInput, Swarm, SwarmStore } from "@effect-swarm/core"
import { type Instance, instanceOf } from "@effect-swarm/core/internal"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Scope from "effect/Scope"
import { serve } from "./Dashboard.ts"
import type { Definition, Options as DashboardOptions } from "./Options.ts"

/** What `createSwarm` or `createColony` gives. */
export interface Watched {
  readonly startWorker: () => Promise<void>
  readonly close: () => Promise<void>
}

export interface Options extends Omit<DashboardOptions, "definitions"> {
  /** Defaults to 0, a free one. */
  readonly port?: number | undefined
}

export interface Server {
  /** The page's address, with the token in it if there is one. */
  readonly url: string
  /** Stops the server, and leaves the swarms open. */
  readonly close: () => Promise<void>
}

type Opened = Awaited<ReturnType<Instance["open"]>> & Instance

const instanceIn = (given: unknown): Instance => {
  const instance = instanceOf(Predicate.hasProperty(given, "swarm") ? given.swarm : given)
  if (instance) return instance
  throw new InvalidInput({
    message:
      "serveDashboard takes what createSwarm or createColony gives, or a list of those. For a definition of the Effect API, use Dashboard.serve."
  })
}

const storeOf = ({ stores }: Opened) => Context.get(stores, SwarmStore.SwarmStore)

const newestIn = (opened: Opened) => Effect.map(storeOf(opened).list({ limit: 1 }), ([head]) => head)

/** A run with no tasks, which is there until the scope closes. */
const markIn = Effect.fnUntraced(function* (opened: Opened) {
  const Mark = Swarm.define({ name: "dashboard-check" })
  const finished = Effect.flatMap(Mark, (swarm) =>
    Effect.tap(swarm.run({ scope: crypto.randomUUID(), tasks: [] }), ({ result }) => result)
  )
  return yield* Effect.acquireRelease(finished.pipe(Effect.provide(Mark.layer), Effect.provide(opened.stores)), (run) =>
    Effect.ignore(storeOf(opened).delete(run))
  )
})

/** Each swarm opens its own connection, so only a run that both can see shows that two have the same store. */
const requireOneStore = Effect.fnUntraced(function* (first: Opened, other: Opened) {
  if (storeOf(first) === storeOf(other)) return
  const run = (yield* newestIn(first)) ?? (yield* markIn(first))
  const seen = yield* Effect.catchTag(storeOf(other).head(run), "RunNotFound", () => Effect.succeed(undefined))
  if (seen?.uid === run.uid) return
  const names = [first, other].map(({ options }) => JSON.stringify(options.name)).join(" and ")
  return yield* new InvalidInput({
    message: `A dashboard shows one store, and ${names} have different ones. Each use of MemoryStore.layer is a store of its own. Give them one database, or call serveDashboard for each.`
  })
}, Effect.scoped)

const start = Effect.fnUntraced(function* (all: ReadonlyArray<Opened>, given: Options) {
  const [first, ...others] = all
  if (!first) return yield* new InvalidInput({ message: "serveDashboard needs at least one swarm or colony." })
  for (const other of others) yield* requireOneStore(first, other)
  const definitions: Array<Definition> = []
  let services: Context.Context<any> = first.stores
  for (const { options, pattern, swarm } of all) {
    const [definition, service] = pattern ? yield* pattern(swarm) : [Swarm.define(options), swarm]
    definitions.push(definition as Definition)
    services = Context.add(services, definition, service)
  }
  return yield* Effect.provide(serve({ ...given, definitions }), services)
})

/**
 * Serves the dashboard on 127.0.0.1 for swarms and colonies of the Promise API that have one store. They drive whatever
 * is done from the page. It stops when any of them is closed.
 */
export const serveDashboard = async (
  watched: Watched | ReadonlyArray<Watched>,
  options: Options = {}
): Promise<Server> => {
  const instances = [...new Set([watched].flat().map(instanceIn))]
  const scope = Effect.runSync(Scope.make())
  const starting = Promise.all(instances.map(async (each) => ({ ...each, ...(await each.open()) }))).then((all) =>
    Effect.runPromiseExit(Scope.extend(start(all, options), scope))
  )

  let closing: Promise<void> | undefined
  const stop = async () => {
    await Promise.allSettled([starting])
    await Effect.runPromise(Scope.close(scope, Exit.void))
    for (const { beforeClose } of instances) beforeClose.delete(close)
  }
  const close = () => (closing ??= stop())
  for (const { beforeClose } of instances) beforeClose.add(close)

  try {
    const { url } = Exit.getOrElse(await starting, (cause) => {
      throw Cause.squash(cause)
    })
    return { url, close }
  } catch (error) {
    await close()
    throw error
  }
}
