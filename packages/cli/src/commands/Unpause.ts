import * as Command from "@effect/cli/Command"
import * as Requests from "../drivers/Requests.ts"
import { change } from "./Configure.ts"

export const command = Command.make("unpause", Requests.flags, (input) =>
  change(input, { paused: false }, "The colony is no longer paused.")
)
