import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as RunId from "../flags/RunId.ts"
import { withRuns } from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

export const command = Command.make("export", RunId.flags, (input) =>
  Effect.flatMap(RunId.required(input), (key) =>
    withRuns(input, (runs) => Stream.runForEachChunk(runs.export(key), Screen.print))
  )
)
