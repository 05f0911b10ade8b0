import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { Timing } from "../definition/Timing.ts"
import type { Request } from "../domain/Request.ts"
import type { StoreError } from "../domain/RunErrors.ts"
import { horizon, type KeyUse, type Offer, type Operation, PermitStore, type Standing } from "../ports/PermitStore.ts"
import { Journal } from "./Journal.ts"
import { patienceOf, rideOut } from "./Outages.ts"
import { Timeouts } from "./Timeouts.ts"

/** One layer's line to the `PermitStore`. Its operations keep their order, and those that queue up share one call. */
export interface Permits {
  /** Without one, `perform` gives `None`. */
  readonly hasStore: boolean
  readonly perform: (operation: Operation) => Effect.Effect<Standing, StoreError>
  /** The same with no wait. If it fails, what it was about runs out by itself. */
  readonly post: (operation: Operation) => void
  /** Makes sure of a call within `pollEvery` of the last, as time alone frees permits. */
  readonly poll: () => void
  /** Waits, though not through an outage, until what has been posted so far is done. */
  readonly flush: Effect.Effect<void>
  readonly keys: (scopes?: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<KeyUse>, StoreError>
}

export const Permits = Context.GenericTag<Permits>("@effect-swarm/core/Permits")

export const pollEvery = horizon / 2

const mostInCall = 200

const none: Standing = { _tag: "None" }

const absent: Permits = {
  hasStore: false,
  perform: () => Effect.succeed(none),
  post: () => {},
  poll: () => {},
  flush: Effect.void,
  keys: () => Effect.succeed([])
}

interface Queued {
  readonly operation: Operation
  readonly standing: Deferred.Deferred<Standing, StoreError>
}

const on = Effect.fnUntraced(function* (store: PermitStore): Effect.fn.Return<Permits, never, Journal | Scope.Scope> {
  const [journal, after, { leaseTtl, pollInterval }] = [yield* Journal, yield* Timeouts, yield* Timing]
  /** A run that any worker has room for is claimed within a poll. The offer of one that must wait for a place would idle its key. */
  const offerTtl = Math.ceil(Math.min(leaseTtl, Math.max(1000, 2 * pollInterval)))
  const fibers = yield* FiberSet.make()
  const run = yield* FiberSet.runtime(fibers)<never>()
  const fork = (effect: Effect.Effect<unknown>) => void run(Effect.interruptible(effect))
  const queued: Array<Queued> = []
  let latest: Queued["standing"] | undefined
  let isSending = false
  /** Set for `pollEvery` after a call. */
  let resting: { isWanted: boolean; readonly stop: () => void } | undefined

  /** A run that is gone wants no permit. After any other failure the store gives the offer out again. */
  const deliver = ({ at, id, run: to }: Offer) => {
    const request: Request = { _tag: "Offer", id: `offer-${id}`, ticket: id, at }
    return Effect.match(journal.send(to, { id: request.id, data: JSON.stringify(request) }), {
      onSuccess: () => post({ _tag: "Told", id, at, ttl: offerTtl }),
      onFailure: ({ _tag }) => void (_tag === "StoreError" || post({ _tag: "Release", id }))
    })
  }

  const rest = () => {
    resting?.stop()
    const ring = () => {
      const isWanted = resting?.isWanted
      resting = undefined
      if (isWanted) begin()
    }
    resting = { isWanted: false, stop: after(pollEvery, ring) }
  }

  const exchange = Effect.suspend(() => {
    const batch = queued.splice(0, mostInCall)
    rest()
    const exchanged = rideOut(() => store.exchange(batch.map(({ operation }) => operation)), patienceOf)
    return Effect.map(Effect.exit(exchanged), (exit) => {
      if (queued.length === 0) latest = undefined
      for (const [index, { standing }] of batch.entries())
        Deferred.unsafeDone(
          standing,
          Exit.map(exit, ({ standings }) => standings[index] ?? none)
        )
      for (const offer of Exit.isSuccess(exit) ? exit.value.offers : []) fork(deliver(offer))
    })
  })

  const sending: Effect.Effect<void> = Effect.flatMap(Effect.zipRight(Effect.yieldNow(), exchange), () => {
    isSending = queued.length > 0
    return isSending ? sending : Effect.void
  })

  const begin = () => {
    if (isSending) return
    isSending = true
    fork(sending)
  }

  const send = (operation: Operation) => {
    const standing = (latest = Deferred.unsafeMake<Standing, StoreError>(FiberId.none))
    queued.push({ operation, standing })
    begin()
    return standing
  }

  const post = (operation: Operation) => void send(operation)

  const briefly = (wait: Effect.Effect<unknown, unknown>) =>
    Effect.ignore(Effect.timeoutOption(Effect.interruptible(wait), patienceOf(leaseTtl)))
  yield* Effect.addFinalizer(() => Effect.map(briefly(FiberSet.awaitEmpty(fibers)), () => resting?.stop()))

  return {
    hasStore: true,
    perform: (operation) => Effect.suspend(() => send(operation)),
    post,
    poll: () => (resting ? void (resting.isWanted = true) : begin()),
    flush: Effect.suspend(() => (latest ? briefly(latest) : Effect.void)),
    keys: (scopes) => rideOut(() => store.keys(scopes))
  }
})

/** Only a layer whose code has a `rateLimit` needs the store. */
export const make: Effect.Effect<Permits, never, Journal | Scope.Scope> = Effect.flatMap(
  Effect.serviceOption(PermitStore),
  Option.match({ onNone: () => Effect.succeed(absent), onSome: on })
)
