import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SwarmStore } from "../ports/SwarmStore.ts"
import { rideOut } from "./Outages.ts"

/** Decides who may drive a run. A new run gets its lease with its first events, and its last commit gives it back. */
export interface Leases extends Pick<SwarmStore, "acquire" | "renew" | "release" | "claim"> {
  /** What `claim` can be asked for: the signature of every unfinished run. */
  readonly signatures: () => SwarmStore["signatures"]
}

export const Leases = Context.GenericTag<Leases>("@effect-swarm/core/Leases")

/** Only `acquire` rides out an outage. A holder renews until its own deadline, and a worker claims again by itself. */
export const layer: Layer.Layer<Leases, never, SwarmStore> = Layer.effect(
  Leases,
  Effect.map(SwarmStore, (store) => ({
    acquire: (run, lease) => rideOut(() => store.acquire(run, lease)),
    renew: (run, lease) => store.renew(run, lease),
    release: (run, token) => store.release(run, token),
    claim: (...args) => store.claim(...args),
    signatures: () => store.signatures
  }))
)
