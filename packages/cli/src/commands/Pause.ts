import * as Command from "@effect/cli/Command"
import * as Requests from "../drivers/Requests.ts"
import { change } from "./Configure.ts"

export const command = Command.make("pause", Requests.flags, (input) =>
  change(input, { paused: true }, 'The colony is paused. Turns in flight finish, and no other begins until "unpause".')
)
