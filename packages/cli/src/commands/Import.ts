import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Files from "../flags/Files.ts"
import * as Flags from "../flags/Flags.ts"
import { withRuns } from "../stores/StoredRuns.ts"
import * as Stores from "../stores/Stores.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  json: Flags.json,
  file: Flags.optionalWord("file", "An export. Defaults to stdin.")
}

export const command = Command.make("import", flags, ({ file = "-", ...input }) =>
  withRuns(
    input,
    (runs) =>
      Effect.gen(function* () {
        if (file === "-" && process.stdin.isTTY) return yield* refuse("Give the export's file, or pipe the export in.")
        const key = yield* runs
          .import(Stream.splitLines(Files.text(file)))
          .pipe(
            Effect.mapError((error) =>
              error._tag === "RunExists"
                ? refuse(`Nothing was imported: the store has the run "${error.runId}" already, in the same scope.`)
                : error
            )
          )
        yield* Screen.report(input.json, key, [
          Screen.oneLine(`Imported run ${key.runId} into the scope ${key.scope}.`)
        ])
      }),
    Stores.layer
  )
)
