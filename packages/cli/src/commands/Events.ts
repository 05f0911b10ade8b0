import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import { withRuns } from "../stores/StoredRuns.ts"
import * as Format from "../terminal/Format.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  ...RunId.flagsOrNewest,
  follow: Options.withAlias(Flags.toggle("follow", "Go on until the run finishes or suspends."), "f"),
  after: Flags.count("after", "Start after this sequence number.", 0),
  bodies: Flags.toggle("bodies", "Include prompts, messages and outputs.")
}

export const command = Command.make("events", flags, (input) =>
  withRuns(input, (stored) =>
    Effect.flatMap(RunId.orNewest(input, stored), (key) =>
      stored.events(key, { follow: input.follow, bodies: input.bodies, afterSequence: input.after }).pipe(
        Stream.map((event) => (input.json ? Screen.toJson(event) : Format.event(event))),
        Stream.runForEachChunk(Screen.print)
      )
    )
  )
)
