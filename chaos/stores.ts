import { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"

const load = async (address: string) => {
  if (address.startsWith("postgres:")) return (await import("@effect-swarm/store-pg")).PgStore.layer({ url: address })
  if (address.startsWith("redis:"))
    return (await import("@effect-swarm/store-redis")).RedisStore.layer({ url: address })
  return (await import("@effect-swarm/store-sqlite")).SqliteStore.layer({ path: address })
}

/** Waits out an outage of the server as it opens. */
export const patiently = <A, E, R>(layer: Layer.Layer<A, E, R>) =>
  Layer.retry(
    layer,
    Schedule.whileInput(Schedule.spaced(100), (error) => error instanceof StoreError && error.transient)
  )

/** The store at a URL or a path. It loads only that store's driver. */
export const storeAt = (address: string) => patiently(Layer.unwrapEffect(Effect.promise(() => load(address))))
