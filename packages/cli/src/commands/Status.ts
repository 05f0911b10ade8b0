import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as StatusReport from "../reports/StatusReport.ts"
import { inScope, withRuns } from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.anyScope,
  json: Flags.json,
  limit: Flags.count("limit", "The most rows of each table. Defaults to 20, and --json gives all.")
}

export const command = Command.make("status", flags, ({ limit = 20, ...input }) =>
  Effect.flatMap(
    withRuns(input, (runs) => runs.status(inScope(input.scope))),
    (status) => Screen.report(input.json, status, StatusReport.describe(status, limit))
  )
)
