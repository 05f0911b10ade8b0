import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SwarmStore } from "../ports/SwarmStore.ts"
import { patienceOf, rideOut } from "./Outages.ts"

/** Decides who may drive a run. A new run gets its lease with its first events, and its last commit gives it back. */
export interface Leases extends Pick<SwarmStore, "acquire" | "renew" | "release" | "claim"> {
  /** What `claim` can be asked for: the signature of every unfinished run. */
  readonly signatures: () => SwarmStore["signatures"]
}

export const Leases = Context.GenericTag<Leases>("@effect-swarm/core/Leases")

/** Only `acquire` rides out an outage. The callers of the others bound them, and try again by themselves. */
export const layer: Layer.Layer<Leases, never, SwarmStore> = Layer.effect(
  Leases,
  Effect.map(SwarmStore, (store) => ({
    acquire: (run, lease) => rideOut(() => store.acquire(run, lease), patienceOf),
    renew: (run, lease) => store.renew(run, lease),
    release: (run, token) => store.release(run, token),
    claim: (...args) => store.claim(...args),
    signatures: () => store.signatures
  }))
)
