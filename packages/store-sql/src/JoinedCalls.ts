import { StoreError, type SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"

/** The calls that can be statements of an application's transaction. */
export type Calls = Pick<SwarmStore.SwarmStore, "now" | "create" | "head" | "events" | "bodies" | "checkpointParts">

type Unjoined = Omit<SwarmStore.SwarmStore, "joinTransaction">

/** The fault may have ended the transaction, and only the application can begin that again. */
const final = <E>(error: E) =>
  error instanceof StoreError && error.transient ? new StoreError({ message: error.message, transient: false }) : error

/** For a store that shares no client with the application. */
export const none = (store: Unjoined): SwarmStore.SwarmStore => ({
  ...store,
  joinTransaction: (use) => Effect.suspend(() => use(false))
})

/** `ofCaller` gives the calls on the fiber's transaction, if it is in one of the store's client. */
export const add = (store: Unjoined, ofCaller: Effect.Effect<Calls | undefined>): SwarmStore.SwarmStore => {
  const current = FiberRef.unsafeMake<{ calls: Calls | undefined }>({ calls: undefined })

  const route = <A, E>(call: (calls: Calls) => Effect.Effect<A, E>) =>
    FiberRef.getWith(current, ({ calls }) => (calls ? Effect.mapError(call(calls), final) : call(store)))

  return {
    ...store,
    now: route((calls) => calls.now),
    create: (creation) => route((calls) => calls.create(creation)),
    head: (key) => route((calls) => calls.head(key)),
    events: (...args) => route((calls) => calls.events(...args)),
    bodies: (...args) => route((calls) => calls.bodies(...args)),
    checkpointParts: (run, names) => route((calls) => calls.checkpointParts(run, names)),
    joinTransaction: (use) =>
      Effect.flatMap(ofCaller, (calls) => {
        const joined = { calls }
        // A fiber that `use` forked may outlive the transaction, whose connection is then someone else's.
        const leave = Effect.sync(() => (joined.calls = undefined))
        return Effect.suspend(() => use(calls !== undefined)).pipe(
          Effect.locally(current, joined),
          Effect.ensuring(leave)
        )
      })
  }
}
