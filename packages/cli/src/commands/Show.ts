import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Advice from "../reports/Advice.ts"
import * as RunReport from "../reports/RunReport.ts"
import * as TaskReport from "../reports/TaskReport.ts"
import * as StoredRuns from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = { ...RunId.flagsOrNewest, task: Flags.text("task", "TASK", "Show this task or agent in full.") }

export const command = Command.make("show", flags, (input) =>
  StoredRuns.withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* RunId.orNewest(input, stored)
      if (input.task === undefined) {
        const snapshot = yield* StoredRuns.read(stored, key)
        if (input.json) return yield* Screen.printJson(snapshot)
        return yield* Screen.print(RunReport.describe(input, snapshot, yield* StoredRuns.isDriven(key)))
      }
      const entry = yield* stored.getTask(key, input.task)
      yield* Screen.report(input.json, entry, [
        ...TaskReport.describe(entry, yield* StoredRuns.isDriven(key)),
        ...Advice.taskWaits(input, key, entry)
      ])
    })
  )
)
