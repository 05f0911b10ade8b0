import * as Command from "@effect/cli/Command"
import { branch, sourceFlags } from "./Fork.ts"

export const command = Command.make("rerun", sourceFlags, (input) =>
  branch(input, "a rerun", (swarm, source, runId) => swarm.rerun(source, { runId, retryTaskIds: input.retryTask }))
)
