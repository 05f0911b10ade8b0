import { type Model, type SwarmStore } from "@effect-swarm/core"
import { signatureOf, IsModelChosen } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"

/**
 * The provider's model that `--model` names. Nothing else makes the command read a provider's key or address. A run
 * that starts on it remembers it.
 */
export const layer = (id: string): Layer.Layer<Model.Model, Error> =>
  Layer.merge(
    Layer.unwrapEffect(Effect.promise(async () => (await import("@effect-swarm/models")).Models.layer(id))),
    Layer.succeed(IsModelChosen, true)
  )

/** The model that `--model` named when the run was started. */
export const of = (head: SwarmStore.RunHead): string | undefined => Either.getOrUndefined(signatureOf(head))?.model
