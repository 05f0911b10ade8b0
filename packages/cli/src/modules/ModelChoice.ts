import { Model, type SwarmStore } from "@effect-swarm/core"
import { IsModelChosen, signatureOf } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { Settings } from "../flags/Flags.ts"
import { type CommandError, refuse } from "../terminal/CommandError.ts"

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

/** Refuses to go on with the module's own model where the run was started with another. */
export const keep = (settings: Settings, head: SwarmStore.RunHead): Effect.Effect<void, CommandError> => {
  const model = of(head)
  if (model === undefined || (settings.model !== undefined && !settings.cluster)) return Effect.void
  const remedy = `Give ${settings.cluster ? "it again, without --cluster" : "it again, or another to change it"}.`
  return refuse(`Run "${head.runId}" was started with --model ${model}. ${remedy}`)
}
