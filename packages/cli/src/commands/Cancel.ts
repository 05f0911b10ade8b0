import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"

const flags = {
  ...Requests.flags,
  task: Flags.text("task", "TASK", "Cancel only this task, which blocks those that depend on it.")
}

export const command = Command.make("cancel", flags, (input) =>
  Effect.flatMap(RunId.required(input), (key) => {
    const { by, task } = input
    const subject = task === undefined ? `run ${key.runId}` : `task ${task} of run ${key.runId}`
    const wording = {
      done: `Cancelled ${subject}.`,
      unchanged: `Nothing changed: ${subject} was already being cancelled.`
    }
    return Requests.send(input, key, wording, (runs) =>
      task === undefined ? runs.cancel(key, { by }) : runs.cancelTask(key, task, { by })
    )
  })
)
