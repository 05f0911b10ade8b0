import * as Command from "@effect/cli/Command"
import * as RunId from "../flags/RunId.ts"
import { setArchived } from "./Archive.ts"

export const command = Command.make("restore", RunId.flags, setArchived(false))
