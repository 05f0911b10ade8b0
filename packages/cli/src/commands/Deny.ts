import * as Command from "@effect/cli/Command"
import { verdict, verdictFlags } from "./Approve.ts"

export const command = Command.make("deny", verdictFlags, verdict(false))
