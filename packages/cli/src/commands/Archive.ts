import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as RunId from "../flags/RunId.ts"
import { withRuns } from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

export const setArchived = (archived: boolean) => (input: RunId.Input) =>
  Effect.gen(function* () {
    const key = yield* RunId.required(input)
    yield* withRuns(input, (runs) => runs.archive(key, archived))
    const text = archived ? `Archived run ${key.runId}. "runs --archived" lists it.` : `Restored run ${key.runId}.`
    yield* Screen.report(input.json, { ...key, archived }, [Screen.oneLine(text)])
  })

export const command = Command.make("archive", RunId.flags, setArchived(true))
