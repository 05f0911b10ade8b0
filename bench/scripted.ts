import { Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"

export type Script = (request: Model.Request) => ScriptedModel.Step | Promise<ScriptedModel.Step>

/** A scripted model keeps its requests, which would count as the engine's memory. So here each call has its own. */
export const scripted = (script: Script, options?: ScriptedModel.Options) =>
  Model.layer({
    ...ScriptedModel.make([], options),
    generate: (request) => Model.generate(ScriptedModel.make(script, options), request)
  })
