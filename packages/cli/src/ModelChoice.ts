import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/** The provider's model that `--model` names. Nothing else makes the command read a provider's key or address. */
export const layer = (id: string): Layer.Layer<Model.Model, Error> =>
  Layer.unwrapEffect(Effect.promise(async () => (await import("@effect-swarm/models")).Models.layer(id)))
