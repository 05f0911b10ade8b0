import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as RunId from "../flags/RunId.ts"

export const command = Command.make("cancel", Requests.flags, (input) =>
  Effect.flatMap(RunId.required(input), (key) => {
    const wording = {
      done: `Cancelled run ${key.runId}.`,
      unchanged: `Nothing changed: run ${key.runId} was already being cancelled.`
    }
    return Requests.send(input, key, wording, (runs) => runs.cancel(key, { by: input.by }))
  })
)
