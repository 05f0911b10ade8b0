import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Requests from "../drivers/Requests.ts"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import { refuse } from "../terminal/CommandError.ts"

const flags = {
  ...Requests.flags,
  ...Flags.withModule,
  words: Args.repeated(
    Flags.anyWord("agent text", "The agent's task id, or its name in a colony, and then the message.")
  )
}

export const command = Command.make("message", flags, (input) =>
  Effect.gen(function* () {
    const { key, words } = yield* RunId.withWords(input)
    const [agent, ...rest] = words
    const text = rest.join(" ")
    if (agent === undefined || text.trim() === "") {
      return yield* refuse('Give the run, the agent and the text, as in: message RUN root "Wrap up now."')
    }
    yield* Requests.send(input, key, { done: `${agent} gets the message before its next step.` }, (runs) =>
      runs.message(key, agent, text, { by: input.by })
    )
  })
)
