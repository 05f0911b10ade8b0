import * as Command from "@effect/cli/Command"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as ScheduleReport from "../reports/ScheduleReport.ts"
import { firstOf, inScope, withRuns } from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = {
  store: Flags.store,
  scope: Flags.anyScope,
  json: Flags.json,
  definition: Flags.text("definition", "NAME", "Only this definition's schedules."),
  limit: Flags.count("limit", "The most schedules to list. Defaults to 100.")
}

export const command = Command.make("schedules", flags, ({ definition, limit = 100, ...input }) =>
  Effect.gen(function* () {
    const { hasMore, items } = yield* withRuns(input, (runs) =>
      firstOf(limit, (paging) => runs.listSchedules({ definition, ...inScope(input.scope), ...paging }))
    )
    const now = yield* Clock.currentTimeMillis
    yield* Screen.report(input.json, items, items.length > 0 ? ScheduleReport.table(items, now) : ["No schedules."])
    if (hasMore) yield* Screen.note("There are more. Raise --limit to see them.")
  })
)
