import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Values from "../flags/Values.ts"
import { refuse } from "../terminal/CommandError.ts"
import * as Format from "../terminal/Format.ts"

const flags = {
  ...Requests.flags,
  ...Flags.withModule,
  words: Args.repeated(Flags.word("task", "A task's id.")),
  call: Flags.text("call", "CALL", "Answer for this tool call or step of the task, instead of the task."),
  attempt: Flags.count("attempt", "The attempt that you checked. Needed once more than one has needed an answer."),
  retry: Flags.toggle("retry", "Let it run again. An agent carries on from its conversation."),
  restart: Flags.toggle("restart", "Let the task run again, with a new conversation."),
  output: Flags.text("output", "JSON", "Complete it with this output."),
  fail: Flags.text("fail", "MESSAGE", "Fail it with this message.")
}

type Input = Command.Command.ParseConfig<typeof flags>

const ruling = ({ call, fail, output, restart, retry }: Input, ids: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    if (ids.length === 0) return yield* refuse('Give the ids of the tasks. The command "show" lists those that wait.')
    if ([retry, restart, output !== undefined, fail !== undefined].filter(Boolean).length !== 1) {
      return yield* refuse("Give exactly one of --retry, --restart, --output JSON and --fail MESSAGE.")
    }
    const each = <A>(answer: A) => Object.fromEntries(ids.map((id) => [id, answer]))
    const value: unknown = output === undefined ? fail : yield* Values.json("output", output)
    if (call === undefined) {
      if (retry || restart) return retry ? { retryTaskIds: ids } : { restartTaskIds: ids }
      return fail === undefined ? { taskOutputs: each(value) } : { taskFailures: each(fail) }
    }
    if (restart) return yield* refuse("--restart is for a whole task. Leave out --call, or use --retry.")
    if (retry) return { retryToolCallIds: each([call]) }
    return { toolResults: each([{ toolCallId: call, output: value, isError: fail !== undefined }]) }
  })

export const command = Command.make("reconcile", flags, (input) =>
  Effect.gen(function* () {
    const { key, words } = yield* RunId.withWords(input)
    const ids = [...new Set(words)]
    const { attempt } = input
    const attempts = attempt === undefined ? undefined : Object.fromEntries(ids.map((id) => [id, attempt]))
    const answers = { ...(yield* ruling(input, ids)), attempts }
    const done = `Answered for ${Format.plural(ids.length, "task")}.`
    yield* Requests.send(input, key, { done }, (runs) => runs.answer(key, answers, { by: input.by }))
  })
)
