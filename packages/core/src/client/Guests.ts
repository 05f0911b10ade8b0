// A child is stored beside its parent. Its own swarm may have another store, as each that is given `MemoryStore.layer` does.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Options } from "../definition/Options.ts"
import type { RunRef } from "../domain/Run.ts"
import { BudgetStore } from "../ports/BudgetStore.ts"
import { PermitStore } from "../ports/PermitStore.ts"
import { SwarmStore } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import * as Events from "../services/Events.ts"
import { invalidInputOf } from "../values/Validation.ts"
import * as Client from "./Client.ts"
import type { Services } from "./Services.ts"

type Open = () => Promise<{ readonly context: Context.Context<Services>; readonly scope: Scope.Scope }>

/** Gives the function that makes sure of a layer for the swarm on the store of a parent whose handler is calling. */
export const guestsOf = (options: Options, open: Open) => {
  const guests = new WeakMap<SwarmStore, Effect.Latch>()
  return Effect.fnUntraced(function* (parent: RunRef) {
    const stores = Context.pick(
      SwarmStore,
      BudgetStore,
      PermitStore
    )<any>((yield* Effect.context<never>()) as Context.Context<any>)
    const store = Context.getOption(stores, SwarmStore)
    const { context, scope } = yield* Effect.tryPromise({ try: open, catch: invalidInputOf })
    if (store._tag === "None") return
    if (!guests.has(store.value)) {
      const isElsewhere = Effect.match(Events.headOf(parent), {
        onSuccess: () => false,
        onFailure: ({ _tag }) => _tag === "RunNotFound"
      })
      const guest = Effect.whenEffect(
        Effect.provide(Scope.extend(Client.make(options), scope), stores),
        Effect.provide(isElsewhere, context)
      )
      // Unlike a fiber's, a latch's waiters go on in the order that they came, and so do the children.
      const made = Effect.unsafeMakeLatch()
      guests.set(store.value, made)
      Context.get(context, Owner)
        .fork(guest)
        .addObserver(() => made.unsafeOpen())
    }
    yield* guests.get(store.value)?.await ?? Effect.void
  })
}
