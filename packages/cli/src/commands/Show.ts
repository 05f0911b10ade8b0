import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Advice from "../reports/Advice.ts"
import * as RunReport from "../reports/RunReport.ts"
import * as StepReport from "../reports/StepReport.ts"
import * as TaskReport from "../reports/TaskReport.ts"
import * as StoredRuns from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  ...RunId.flagsOrNewest,
  task: Flags.text("task", "TASK", "Show this task or agent in full."),
  steps: Flags.count("steps", "The most steps to list for a task. Defaults to 5, and with --task to 50.")
}

export const command = Command.make("show", flags, (input) =>
  StoredRuns.withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* RunId.orNewest(input, stored)
      if (input.task === undefined) {
        const snapshot = yield* StoredRuns.read(stored, key)
        if (input.json) return yield* Screen.printJson(snapshot)
        return yield* Screen.print([
          ...RunReport.describe(snapshot, yield* StoredRuns.isDriven(key)),
          ...(yield* StepReport.ofTasks(stored, key, snapshot.tasks, input.steps ?? 5)),
          ...Advice.waits(input, snapshot)
        ])
      }
      const [entry, steps] = [yield* stored.getTask(key, input.task), yield* stored.steps(key, input.task)]
      if (input.json) return yield* Screen.printJson(steps.length > 0 ? { ...entry, steps } : entry)
      yield* Screen.print([
        ...TaskReport.describe(entry, yield* StoredRuns.isDriven(key)),
        ...(yield* StepReport.describe(stored, { ...key, taskId: input.task }, steps, input.steps ?? 50)),
        ...Advice.taskWaits(input, key, entry)
      ])
    })
  )
)
