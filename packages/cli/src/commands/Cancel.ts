import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as RunId from "../flags/RunId.ts"

export const command = Command.make("cancel", Requests.flags, (input) =>
  Effect.flatMap(RunId.required(input), (key) =>
    Requests.send(input, key, `Cancelled run ${key.runId}.`, (runs) => runs.cancel(key, { by: input.by }))
  )
)
